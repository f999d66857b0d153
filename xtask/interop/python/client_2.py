"""The interop client on version 2 of the Python SDK."""

import anyio
from mcp import Client

import steps


async def main():
    mode = "legacy" if steps.plan.get("revision") else "auto"
    async with Client(steps.server, mode=mode, elicitation_callback=steps.answer) as client:
        await steps.run(client, client.protocol_version)


anyio.run(main)
