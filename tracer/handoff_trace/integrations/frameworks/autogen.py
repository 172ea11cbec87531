"""AutoGen: AgentChat's teams and agents, tools, and agents written directly on its core."""

from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.activity import (
    Activity,
    Within,
    around,
    is_inside,
    start_step,
    start_tool,
    unchanged,
)
from handoff_trace.integrations.frameworks.origins import (
    conversation_of,
    defined_at,
    made_at,
    note_construction,
    remember,
    tool_type_of,
)
from handoff_trace.integrations.hooking import Given, hook, hook_overrides, kinds_of
from handoff_trace.record.callers import user_source
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Scope, current
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

_PACKAGE = "autogen-core"
# By a message's id, the span under which it is handled. The runtime delivers it in a task that knows nothing of that.
_deliveries: dict[Hashable, Scope] = {}


def install_core(core: ModuleType) -> None:
    hook(core.SingleThreadedAgentRuntime, "send_message", lambda given: _send(given, awaits_reply=True))
    hook(core.SingleThreadedAgentRuntime, "publish_message", lambda given: _send(given, awaits_reply=False))
    hook(core.BaseAgent, "on_message", _deliver)


def install_tools(tools: ModuleType) -> None:
    hook_overrides(tools.BaseTool, ("run_json",), _tool)
    hook_overrides(tools.BaseTool, ("run_json_stream",), lambda given: _tool(given, lambda result: [result]))
    hook_overrides(tools.Workbench, ("call_tool",), lambda given: _served_tool(given, tools))


def install_agents(agents: ModuleType) -> None:
    note_construction(agents.BaseChatAgent)
    hook_overrides(agents.BaseChatAgent, ("on_messages", "on_messages_stream"), _agent)
    hook_overrides(agents.BaseChatAgent, ("on_reset",), _forget)


def install_teams(teams: ModuleType) -> None:
    note_construction(teams.BaseGroupChat)
    hook(teams.BaseGroupChat, "run_stream", _team)
    hook(teams.BaseGroupChat, "reset", _forget)


def _forget(given: Given) -> None:
    conversation_of(given["self"], anew=True)


def _team(given: Given) -> Activity:
    team, task = given["self"], given.get("task")
    return start_step(
        _PACKAGE,
        getattr(team, "name", type(team).__name__),
        "container",
        input=task if isinstance(task, str) else _said([] if task is None else task),
        output_of=lambda item: _last_word(item) if hasattr(item, "stop_reason") else UNRECORDED,
        source=made_at(id(team)),
        history=conversation_of(team),
    )


def _last_word(result: Any) -> Any:
    said = [each for each in result.messages if hasattr(each, "to_model_text")]
    return _content(said[-1]) if said else UNRECORDED


def _agent(given: Given) -> Activity | None:
    agent, messages = list(given.values())[:2]
    # A MessageFilterAgent and the agent inside it usually share a name, and are one step to their user.
    if is_inside(agent) or any(each.kept.get("wraps") is agent for each in around()):
        return None
    inner = getattr(agent, "_wrapped_agent", agent)
    context = type(getattr(inner, "_model_context", None))
    step = start_step(
        _PACKAGE,
        agent.name,
        "agent",
        owner=agent,
        input=_said(messages),
        output_of=lambda item: _content(item.chat_message) if hasattr(item, "chat_message") else UNRECORDED,
        source=made_at(id(agent)),
        settings={
            "model_context": context.__name__ not in ("NoneType", "UnboundedChatCompletionContext") and context,
            "filter": inner is not agent and "MessageFilterConfig",
        },
        instructions="\n\n".join(message.content for message in getattr(inner, "_system_messages", ())),
        history=conversation_of(agent),
    )
    if inner.name == agent.name:
        step.kept["wraps"] = inner
    else:
        step.scope.set({keys.STEP_ROLE: "container"})
    if messages and getattr(messages[-1], "target", None) == agent.name:
        step.scope.set({keys.STEP_HANDED_FROM: messages[-1].source})
    return step


def _said(messages: Any) -> object:
    listed = messages if isinstance(messages, list | tuple) else [messages]
    said = [{"role": "user", "name": each.source, "content": _content(each)} for each in listed]
    return said or UNRECORDED


def _content(message: Any) -> Any:
    content = message.content if hasattr(message, "content") else message.to_model_text()
    return list(map(_part, content)) if type(content) is list else content


def _part(part: object) -> object:
    """An image is only named, as encoding it would hold the program up."""
    is_image = "Image" in kinds_of(part)
    return {"type": "image", "source": "autogen_core.Image"} if is_image else part


def _tool(given: Given, result_for: Callable[[Any], Any] = unchanged) -> Activity | None:
    tool, arguments = given["self"], dict(given["args"])
    if is_inside(tool):
        return None
    function = getattr(tool, "_func", None)

    def output_of(result: Any) -> Any:
        # An agent or a team as a tool gives all its messages, and the tool picks its text from them.
        return tool.return_value_as_string(result) if hasattr(result, "stop_reason") else result

    return start_tool(
        tool.name,
        arguments,
        owner=tool,
        call_id=given.get("call_id"),
        source=defined_at(function, tool.run),
        output_of=output_of,
        tool_type=tool_type_of(tool, function),
        result_for=result_for,
    )


def _served_tool(given: Given, tools: ModuleType) -> Activity | None:
    """A tool of an MCP server. A static workbench only calls tools that have spans of their own."""
    workbench = given["self"]
    if is_inside(workbench) or type(workbench).__module__.startswith("autogen_core."):
        return None
    return start_tool(
        given["name"],
        given.get("arguments") or {},
        owner=workbench,
        call_id=given.get("call_id"),
        output_of=lambda result: result.to_text(),
        result_for=lambda text: tools.ToolResult(name=given["name"], result=[tools.TextResultContent(content=text)]),
    )


def _is_agentchat(value: object) -> bool:
    return any(cls.__module__.startswith("autogen_agentchat.") for cls in type(value).__mro__)


def _send(given: Given, *, awaits_reply: bool) -> Watch | None:
    message, sender = given["message"], next(around(), None)
    place = current()
    if _is_agentchat(message):
        if isinstance(place, Scope):
            remember(_deliveries, id(message), place)
        else:
            _deliveries.pop(id(message), None)
        return None
    if sender and "published" in sender.kept:
        if not awaits_reply:
            sender.kept["published"].append(message)
        remember(_deliveries, id(message), sender.scope if awaits_reply else sender.scope.parent or sender.scope)
        return None
    run = start_step(_PACKAGE, "runtime", "container", input=message, source=user_source(), output_of=_unless_none)
    remember(_deliveries, id(message), run.scope)
    return run


def _deliver(given: Given) -> Watch | None:
    agent, message = given["self"], given["message"]
    parent = _deliveries.get(id(message))
    if _is_agentchat(agent):
        return Within(parent)
    published: list[object] = []

    def output_of(reply: object) -> object:
        sent = published if reply is None else [*published, reply]
        return sent[0] if len(sent) == 1 else sent or UNRECORDED

    handlers = getattr(agent, "_handlers", {}).get(type(message), [])
    source = defined_at(*handlers, agent.on_message_impl)
    if not source:
        return Within(parent)
    step = start_step(_PACKAGE, agent.id.type, None, parent=parent, input=message, source=source, output_of=output_of)
    step.kept["published"] = published
    return step


def _unless_none(reply: object) -> object:
    return UNRECORDED if reply is None else reply
