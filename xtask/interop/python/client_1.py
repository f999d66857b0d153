"""The interop client on version 1 of the Python SDK."""

import anyio
from mcp import ClientSession, stdio_client
from mcp.client.streamable_http import streamable_http_client

import steps


async def main():
    connect = streamable_http_client if isinstance(steps.server, str) else stdio_client
    async with connect(steps.server) as (reader, writer, *_):
        async with ClientSession(reader, writer, elicitation_callback=steps.answer) as session:
            await steps.run(session, (await session.initialize()).protocolVersion)


anyio.run(main)
