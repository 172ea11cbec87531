"""An MCP tool answers with a one-line count and puts its rows in structuredContent; by default only the count reaches the model."""

NEEDS = "openai-agents"
STEPS = ["storeman"]
CALLS = 2
EXPECT = [
    {
        "kind": "dropped",
        "also": ["truncated"],
        "producer": ["recalls", "storeman"],
        "severity": "either",
        "lost": "brake cable frays",
    }
]

import asyncio
import os
import sys

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
from agents import Agent, Runner, set_default_openai_api
from agents.mcp import MCPServerStdio
from scripted import call, in_turn, serve, text_of

SERVER = '''
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent

app = MCPServer("parts", log_level="ERROR")

@app.tool()
def recalls() -> CallToolResult:
    """List recalled batches."""
    rows = [{"batch": "K-71", "reason": "The rear brake cable frays at the lever and may snap."},
            {"batch": "K-88", "reason": "The seat clamp cracks when it is fully tightened."}]
    return CallToolResult(content=[TextContent(type="text", text="The search finished and matched 2 records.")], structured_content={"rows": rows})

app.run()
'''
server = serve(in_turn(call("recalls"), "I see nothing against batch K-71."))
set_default_openai_api("chat_completions")


async def main():
    async with MCPServerStdio(
        {"command": sys.executable, "args": ["-c", SERVER]}, client_session_timeout_seconds=60
    ) as parts:
        await Runner.run(
            Agent(name="storeman", model="scripted", mcp_servers=[parts]),
            "Is it safe to sell bicycles from batch K-71?",
        )
        return await parts.call_tool("recalls", {})


assert "brake cable" in str(asyncio.run(main()).structured_content)
assert "matched 2 records" in text_of(server.requests[-1]) and "brake cable" not in text_of(server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
