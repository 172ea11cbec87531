"""nanobot over its message bus: it reads files, starts a background agent, and files the chat into its memory."""

import asyncio
import json

from kit import absent, fresh, prose, report, role_in, serve, turn
from scripted import call

SIGNS = {"archivist": "consolidation agent", "background": "# Subagent", "assistant": ""}


def answer(request, text):
    key = turn(role := role_in(text, SIGNS))
    if role == "archivist":
        return role, json.dumps({"history_entry": prose(key, 3), "memory_update": prose([key, "memory"], 6)})
    calls = {
        ("assistant", 1): lambda: [call("read_file", path=f"workspace/{name}.md") for name in ("north", "south")],
        ("assistant", 3): lambda: call("spawn", task=prose(key, 3), label="west"),
        ("background", 1): lambda: call("read_file", path="workspace/west.md"),
    }
    return role, calls[key]() if key in calls else prose(key, 6)


async def chat(agent, bus):
    from nanobot.bus.events import InboundMessage

    async def settle():
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        while bus.inbound_size:
            print((await agent._process_message(await bus.consume_inbound())).content)

    for text in (prose("first", 3), prose("second", 2), prose("third", 2), "/new", prose("fourth", 2)):
        print((await agent._process_message(InboundMessage("cli", "user", "direct", text))).content)
        await settle()


def main():
    server = serve(answer)
    absent("litellm", "oauth_cli_kit")
    from nanobot.agent.loop import AgentLoop
    from nanobot.bus.queue import MessageBus
    from nanobot.providers.custom_provider import CustomProvider

    workspace = fresh("workspace")
    for name in ("north", "south", "west"):
        (workspace / f"{name}.md").write_text(report(name, 2))
    (workspace / "USER.md").write_text(prose("user", 5))
    provider, bus = CustomProvider("scripted", f"{server.url}/v1", "gpt-4o"), MessageBus()
    asyncio.run(chat(AgentLoop(bus, provider, workspace, restrict_to_workspace=True), bus))
