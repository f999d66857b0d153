"""Takes a client of either SDK version through a plan, and prints what it saw at each step.

The command line is `PLAN URL` or `PLAN COMMAND...`.
"""

import json
import sys

import anyio
from mcp import StdioServerParameters
from mcp.types import ElicitResult

plan = json.loads(sys.argv[1])
server = sys.argv[2]
if not server.startswith("http://"):
    server = StdioServerParameters(command=server, args=sys.argv[3:])


async def answer(_context, _question):
    return ElicitResult(action="accept", content=plan["answer"])


async def run(client, revision):
    async def tool(step, **options):
        result = await client.call_tool(**plan[step], **options)
        if result.model_dump(by_alias=True)["isError"]:
            raise RuntimeError(result.content[0].text)
        return result.content[0].text

    async def names():
        return " ".join(sorted(tool.name for tool in (await client.list_tools()).tools))

    async def read():
        return (await client.read_resource(plan["read"])).contents[0].text

    async def prompt():
        return (await client.get_prompt(**plan["prompt"])).messages[0].content.text

    async def progress():
        reports, complete = [], anyio.Event()

        async def report(done, total, _message):
            reports.append(f"{done:g}/{total:g}")
            if done == total:
                complete.set()

        await tool("progress", progress_callback=report)
        # Version 2 runs each callback in a task of its own, which the result can overtake.
        with anyio.move_on_after(5):
            await complete.wait()
        return " ".join(reports)

    steps = {
        "list": names,
        "call": lambda: tool("call"),
        "read": read,
        "prompt": prompt,
        "progress": progress,
        "elicit": lambda: tool("elicit"),
    }
    seen = {"revision": revision}
    for name, step in steps.items():
        try:
            seen[name] = await step()
        except Exception as error:
            seen[name] = f"error: {error}"
    print(json.dumps(seen))
