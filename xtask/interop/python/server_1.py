"""The interop server on version 1 of the Python SDK: `stdio`, `stateful PORT` or `stateless PORT`."""

import sys

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import ClientCapabilities, ElicitationCapability
from pydantic import BaseModel

mode = sys.argv[1]
server = FastMCP("python-1", host="127.0.0.1", stateless_http=mode == "stateless", log_level="WARNING")


class Person(BaseModel):
    name: str


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
async def count(context: Context) -> str:
    for progress in (1, 2, 3):
        await context.report_progress(progress, 3)
    return "counted"


@server.tool()
async def welcome(context: Context) -> str:
    # This version leaves the check to the handler.
    if not context.session.check_client_capability(ClientCapabilities(elicitation=ElicitationCapability())):
        raise RuntimeError("the client is not known to support elicitation")
    answer = await context.elicit("Who are you?", Person)
    return f"Welcome, {answer.data.name}"


@server.resource("note://notes/{id}")
def note(id: str) -> str:
    return f"Note {id}"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}"


if mode == "stdio":
    server.run()
else:
    server.settings.port = int(sys.argv[2])
    server.run("streamable-http")
