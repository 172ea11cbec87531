"""The user's settings behind a node that a library made, such as an agent's middleware.

They are kept nowhere but in the closures of the node's function, so those are searched, once for each graph.
"""

import types
from collections.abc import Iterator
from typing import Any

from handoff_trace.integrations.hooking import kinds_of
from handoff_trace.integrations.langchain.functions import closed_over, is_library, user_code
from handoff_trace.record.guard import guarded
from handoff_trace.spans import keys

# Variables and attributes that cut or filter. `langchain_packages.py` has the advice for each.
_SETTINGS = ("output_mode", "trim_tokens_to_summarize", "clear_at_least", "tool_token_limit_before_evict")
_MOST_OBJECTS = 500


@guarded
def settings_behind(function: Any) -> dict[str, Any]:
    """The attributes of a node: each setting as "name=value", and the line of the user's own middleware, if any."""
    settings: list[str] = []
    source: dict[str, Any] = {}
    pending, seen = [function], {id(function)}
    for holder in pending:
        if isinstance(holder, types.FunctionType) and not is_library(holder):
            if "handler" in holder.__code__.co_varnames[: holder.__code__.co_argcount]:
                settings.append(f"middleware={holder.__qualname__.rpartition('<locals>.')[2]}")
                source = source or user_code(holder)
            continue
        for name, value in _contents(holder):
            if name in _SETTINGS and isinstance(value, str | int):
                settings.append(f"{name}={value}")
            elif id(value) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(value))
                pending.append(value)
    return {keys.STEP_FRAMEWORK: "langgraph", keys.STEP_SETTINGS: settings, **source} if settings else {}


@guarded
def system_prompt_behind(function: Any) -> str | None:
    """The `system_prompt=` of `create_agent`, from its model's node. Middleware may send another in its place."""
    if not isinstance(function, types.FunctionType) or function.__module__ != "langchain.agents.factory":
        return None
    variables = closed_over(function)
    prompt = getattr(variables.get("system_message"), "content", None) or variables.get("system_prompt")
    return prompt if isinstance(prompt, str) else None


def _contents(holder: Any) -> Iterator[tuple[str, Any]]:
    kind = type(holder)
    if kind is types.FunctionType:
        yield from closed_over(holder).items()
    elif kind is types.MethodType:
        yield from (("", holder.__func__), ("", holder.__self__))
    elif kind in (list, tuple):
        yield from (("", item) for item in holder)
    elif kinds_of(holder) & {"AgentMiddleware", "ToolNode", "ContextEdit"}:
        names = [*getattr(holder, "__dict__", ()), *getattr(kind, "__slots__", ())]
        yield from ((name.lstrip("_"), getattr(holder, name, None)) for name in names)
