"""MCP clients: each call of a server's tool, with its whole result.

A framework gives its model only a part of that result, often the text without the structured content. Its own span of
the tool then lies around this one.
"""

from types import ModuleType

from handoff_trace.integrations.frameworks.activity import Activity, around, start_tool
from handoff_trace.integrations.hooking import Given, hook
from handoff_trace.record.callers import user_source


def install(session: ModuleType) -> None:
    hook(session.ClientSession, "call_tool", _tool)


def _tool(given: Given) -> Activity:
    is_frameworks = any(each.scope.kind == "tool" for each in around())
    return start_tool(given["name"], given.get("arguments") or {}, source=None if is_frameworks else user_source())
