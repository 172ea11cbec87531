"""Where the user's code made a framework's object or defined a function, and which conversation an object holds."""

import functools
import uuid
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from handoff_trace.record.callers import is_users, user_source
from handoff_trace.record.guard import guarded
from handoff_trace.record.wrapping import source_of
from handoff_trace.spans import keys

V = TypeVar("V")
# Frameworks' objects take no attribute of ours and often no weak reference, so these tables forget the oldest instead.
_LIMIT = 10_000
# Where frameworks define the tools that hand over, delegate, ask an index, or end a loop.
_PASSING_WORK_ON = (
    *("autogen_agentchat.base._handoff", "autogen_agentchat.tools.", "crewai.tools.agent_tools."),
    *("google.adk.tools.agent_tool", "google.adk.tools.exit_loop_tool", "langchain_core.tools.retriever"),
    *("langgraph_supervisor.handoff", "langgraph_swarm.handoff", "llama_index.core.agent.workflow."),
    *("llama_index.core.tools.query_engine", "llama_index.core.tools.retriever_tool"),
)
_sources: dict[Hashable, Mapping[str, Any]] = {}
_conversations: dict[Hashable, str] = {}


def remember(table: dict[Hashable, V], key: Hashable, value: V) -> V:
    table.pop(key, None)
    table[key] = value
    if len(table) > _LIMIT:
        table.pop(next(iter(table)), None)
    return value


def note_construction(cls: type, key: Callable[[Any], Hashable] = id) -> None:
    """Remember the line that makes each instance. Its settings are there, so a finding should point to it."""
    initialise = cls.__init__  # type: ignore[misc]

    @guarded
    def note(made: object) -> None:
        _conversations.pop(id(made), None)
        remember(_sources, key(made), user_source())

    @functools.wraps(initialise)
    def initialise_and_note(made: object, /, *args: Any, **kwargs: Any) -> None:
        initialise(made, *args, **kwargs)
        note(made)

    cls.__init__ = initialise_and_note  # type: ignore[misc]


def made_at(key: Hashable) -> Mapping[str, Any]:
    """For an object older than the hooks, the line that is using it."""
    return _sources.get(key) or user_source()


def defined_at(*functions: Any) -> Mapping[str, Any]:
    """The line of the first of these that is the user's own function."""
    for function in filter(callable, functions):
        source = source_of(function.func if isinstance(function, functools.partial) else function)
        if source and is_users(source[keys.FILE]):
            return source
    return {}


def tool_type_of(*makers: Any) -> str | None:
    """From a tool's object and its function: "agent" if it is a framework's own way to pass work on."""
    modules = (getattr(each.func if isinstance(each, functools.partial) else each, "__module__", "") for each in makers)
    return "agent" if any(str(module).startswith(_PASSING_WORK_ON) for module in modules) else None


def conversation_of(holder: object, *, anew: bool = False) -> str:
    """An id for the history that an agent, team or context carries from one run to the next."""
    known = None if anew else _conversations.get(id(holder))
    return remember(_conversations, id(holder), known or str(uuid.uuid4()))
