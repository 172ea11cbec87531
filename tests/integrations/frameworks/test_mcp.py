"""A real MCP client and server, in a program under `exec`."""

import subprocess
import sys

import pytest

from tests.integrations.frameworks.outline import traces
from tests.record.reading import script

PROGRAM = """
    import asyncio
    from mcp import Client
    from mcp.server.mcpserver import MCPServer
    from mcp.types import CallToolResult, TextContent

    server = MCPServer("parts", log_level="ERROR")

    @server.tool(name="recalls")
    def look_up(batch: str) -> CallToolResult:
        rows = {"rows": [f"The brake cable of {batch} frays."]}
        return CallToolResult(content=[TextContent(type="text", text="One record.")], structured_content=rows)

    async def main():
        async with Client(server) as client:
            await client.list_tools()
            print((await client.call_tool("recalls", {"batch": "K-71"})).content[0].text)

    asyncio.run(main())
"""


def test_a_tools_result_is_recorded_whole_and_the_protocols_messages_are_no_traces(store, tmp_path):
    pytest.importorskip("mcp.server.mcpserver")
    command = [sys.executable, "-m", "handoff_tui", "exec", "--", sys.executable, script(tmp_path, PROGRAM)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "One record.\n", done.stderr
    [trace] = traces(store)
    [tool] = trace.nodes
    assert (tool.name, tool.input) == ("recalls", {"batch": "K-71"})
    assert tool.output["content"][0]["text"] == "One record."
    assert tool.output["structured_content"] == {"rows": ["The brake cable of K-71 frays."]}
