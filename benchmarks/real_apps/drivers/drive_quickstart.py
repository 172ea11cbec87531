"""The agent of Anthropic's quickstarts reads two files at once, thinks, writes a third, and is asked again."""

import os
from pathlib import Path
from types import SimpleNamespace

import scripted
from kit import absent, prose, serve, turn
from scripted import call


def answer(request, text):
    role, number = key = turn("agent")
    replies = {
        1: lambda: [call("file_read", operation="read", path=f"{name}.txt") for name in ("costs", "risks")],
        2: lambda: call("think", thought=prose(key, 3)),
        3: lambda: call("file_write", operation="write", path="plan.txt", content=prose(key, 5)),
        5: lambda: call("file_read", operation="read", path="staff.txt"),
    }
    return role, replies.get(number, lambda: prose(key, 5))()


def with_cache_counts(*given, plain=scripted.ROUTES["/v1/messages"]):
    body = plain(*given)
    return body | {"usage": body["usage"] | {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}}


def main():
    os.environ.update(ANTHROPIC_BASE_URL=serve(answer).url, ANTHROPIC_API_KEY="scripted")
    scripted.ROUTES["/v1/messages"] = with_cache_counts
    absent("mcp", "mcp.client", "mcp.client.sse", "mcp.client.stdio")
    import anthropic
    from agents.agent import Agent
    from agents.tools import FileReadTool, FileWriteTool, ThinkTool

    # The present client takes no temperature. Without `count_tokens`, the app estimates the count.
    create = anthropic.Anthropic().messages.create
    client = SimpleNamespace(messages=SimpleNamespace(create=lambda temperature, **options: create(**options)))
    for name in ("costs", "risks", "staff"):
        Path(f"{name}.txt").write_text(prose(name, 8))
    tools = [FileReadTool(), FileWriteTool(), ThinkTool()]
    agent = Agent("planner", f"You plan plants. {prose('system', 3)}", tools, client=client)
    for request in ("first", "second"):
        print(agent.run(prose(request, 3)).content[0].text)
