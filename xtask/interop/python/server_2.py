"""The interop server on version 2 of the Python SDK: `stdio`, `stateful PORT` or `stateless PORT`."""

import sys
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("python-2", log_level="WARNING")


class Person(BaseModel):
    name: str


def who() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
async def count(context: Context) -> str:
    for progress in (1, 2, 3):
        await context.report_progress(progress, 3)
    return "counted"


@server.tool()
def welcome(person: Annotated[Person, Resolve(who)]) -> str:
    return f"Welcome, {person.name}"


@server.resource("note://notes/{id}")
def note(id: str) -> str:
    return f"Note {id}"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}"


mode = sys.argv[1]
if mode == "stdio":
    server.run()
else:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]), stateless_http=mode == "stateless")
