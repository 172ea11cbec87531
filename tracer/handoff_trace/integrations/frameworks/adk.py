"""Google ADK: a runner's invocation, its agents and workflow nodes, tools, and the session's state."""

import inspect
import itertools
import re
from collections.abc import Hashable, Mapping
from types import ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.activity import (
    Activity,
    around,
    is_inside,
    note_handoff_to,
    start_step,
    start_tool,
)
from handoff_trace.integrations.frameworks.origins import defined_at, made_at, note_construction, remember, tool_type_of
from handoff_trace.integrations.frameworks.shared_state import Fields, fields_of, state_of, watch_attribute
from handoff_trace.integrations.hooking import Given, hook, hook_overrides, kinds_of
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

_PACKAGE = "google-adk"
_CONTAINERS = {"SequentialAgent", "ParallelAgent", "LoopAgent", "Workflow"}
# `{key}` or `{key?}` in an instruction, with or without a prefix that says how widely the key is shared.
_PLACEHOLDER = re.compile(r"(?<![$\\{])\{+\s*((?:app:|user:|temp:)?[^\W\d]\w*)\??\s*\}+")
# By session, the copy of its state that the program last got between runs, and the keys that it had then.
_copies: dict[Hashable, tuple[dict[str, Any], set[str]]] = {}


def install_runner(runners: ModuleType) -> None:
    hook(runners.Runner, "run_async", _invocation)


def install_agents(module: ModuleType) -> None:
    # ADK runs copies of its agents, so they are known by name.
    note_construction(module.BaseAgent, lambda agent: (_PACKAGE, agent.name))
    hook(module.BaseAgent, "run_async", _agent)


def install_nodes(module: ModuleType) -> None:
    note_construction(module.BaseNode, lambda node: (_PACKAGE, node.name))
    hook(module.BaseNode, "run", _node)


def install_tools(module: ModuleType) -> None:
    hook_overrides(module.BaseTool, ("run_async",), _tool)


def install_templates(module: ModuleType) -> None:
    if not hasattr(module.inject_session_state, "__wrapped__"):
        hook(module, "inject_session_state", _template)


def install_sessions(module: ModuleType) -> None:
    watch_attribute(module.Session, "state", _fetched)


def install_contexts(module: ModuleType) -> None:
    for cls in vars(module).values():
        if isinstance(cls, type) and cls.__module__ == module.__name__ and "state" in vars(cls):
            watch_attribute(cls, "state", lambda context: _locate(context._invocation_context.session))


def _store() -> object:
    """An agent that is used as a tool works on a copy of its caller's state, so theirs is one store."""
    return next((each.kept["session"] for each in around() if "session" in each.kept), None)


def _locate(session: Any) -> tuple[object, Fields]:
    state = vars(session)["state"]
    return _store(), lambda: {key: value for key, value in fields_of(state).items() if "_adk" not in key}


def _fetched(session: Any) -> tuple[object, Fields]:
    state, name = vars(session)["state"], (session.user_id, session.id)
    if not any(around()) and (name not in _copies or _copies[name][0] is not state):
        remember(_copies, name, (state, set(state)))
    return _locate(session)


def _invocation(given: Given) -> Activity | None:
    runner = given["self"]
    if any("AgentTool" in kinds_of(each.owner) for each in itertools.islice(around(), 1)):
        return None
    run = start_step(
        _PACKAGE,
        runner.app_name,
        "container",
        input=_text(given.get("new_message")),
        output_of=_final,
        source=made_at((_PACKAGE, runner.agent.name)),
        session=given.get("session_id"),
    )
    run.kept.update(transfers={}, session=(given.get("user_id"), given.get("session_id")))
    copy, had = _copies.pop(run.kept["session"], ({}, set()))
    run.kept["assigned"] = {key: value for key, value in copy.copy().items() if key not in had}
    return run


def _text(content: Any) -> Any:
    parts = getattr(content, "parts", None) or ()
    return "".join(part.text for part in parts if part.text and not part.thought) or UNRECORDED


def _final(event: Any) -> Any:
    if (output := getattr(event, "output", None)) is not None:
        return _text(output) if hasattr(output, "parts") else output
    return _text(event.content) if event.is_final_response() else UNRECORDED


def _agent(given: Given) -> Activity:
    agent = given["self"]
    kinds = kinds_of(agent)
    transfers: dict[str, str] = next((each.kept["transfers"] for each in around() if "transfers" in each.kept), {})
    source = made_at((_PACKAGE, agent.name))

    def output_of(event: Any) -> Any:
        if event.author != agent.name:
            return UNRECORDED if "LlmAgent" in kinds else _final(event)
        if target := event.actions.transfer_to_agent:
            transfers[target] = agent.name
        _write(step, event.actions.state_delta, source)
        output = _final(event)
        if output is UNRECORDED or not getattr(agent, "output_schema", None):
            return output
        return event.actions.state_delta.get(agent.output_key, output)

    step = start_step(
        _PACKAGE,
        agent.name,
        "agent" if "LlmAgent" in kinds else "container" if kinds & _CONTAINERS else None,
        output_of=output_of,
        source=source,
        settings={
            "include_contents": getattr(agent, "include_contents", None) == "none" and "none",
            "output_key": getattr(agent, "output_key", None),
            "output_schema": getattr(agent, "output_schema", None),
        },
        # One with braces is a template, which is not sent as it is written.
        instructions=None if "{" in str(instruction := getattr(agent, "instruction", "")) else instruction,
    )
    step.scope.set({keys.STEP_HANDED_FROM: transfers.pop(agent.name, None)})
    return step


def _node(given: Given) -> Activity | None:
    node, context = given["self"], given["ctx"]
    function = getattr(node, "_func", None)
    if not function and "Workflow" not in kinds_of(node):
        return None
    source = defined_at(function) or made_at((_PACKAGE, node.name))
    value = given["node_input"]

    def output_of(event: Any) -> Any:
        _write(step, event.actions.state_delta, source)
        return _final(event)

    step = start_step(
        _PACKAGE,
        node.name,
        None if function else "container",
        input=_text(value) if value is None or hasattr(value, "parts") else value,
        output_of=output_of,
        source=source,
    )
    if function and getattr(node, "parameter_binding", "state") == "state":
        bound = inspect.signature(function).parameters.keys() - {"node_input", node._context_param_name}
        _read(step, sorted(bound), context._invocation_context.session, source)
    return step


def _write(step: Activity, delta: Mapping[str, Any], source: Mapping[str, Any]) -> None:
    if delta and (found := state_of(_store())) is not None:
        for key, value in delta.items():
            if "_adk" not in key:
                found[0].write(step, key, value, source)


def _read(step: Activity, names: list[str], session: Any, source: Mapping[str, Any]) -> None:
    if found := state_of(_store()):
        for key in names:
            found[0].read(step, key, session.state.get(key, UNRECORDED), source)


def _template(given: Given) -> None:
    context = given["readonly_context"]
    if step := next(around(), None):
        names = list(dict.fromkeys(_PLACEHOLDER.findall(given["template"])))
        session, source = context._invocation_context.session, made_at((_PACKAGE, context.agent_name))
        _read(step, names, session, source)
        _note_assigned(step, names, session, source)


def _note_assigned(step: Activity, names: list[str], session: Any, source: Mapping[str, Any]) -> None:
    """`session.state["lease"] = text` before a run changes only the program's copy, so `{lease?}` stays empty."""
    assigned: dict[str, Any] = next((each.kept["assigned"] for each in around() if "assigned" in each.kept), {})
    for key in (key for key in names if key in assigned and key not in session.state):
        note_handoff_to(step, assigned.pop(key), "", "create_session(state=...)", {keys.KEY: key, **source})


def _tool(given: Given) -> Activity | None:
    tool, arguments = given["self"], given["args"]
    if is_inside(tool) or tool.name in ("transfer_to_agent", "set_model_response"):
        return None
    function = getattr(tool, "func", None)
    return start_tool(
        tool.name,
        arguments,
        owner=tool,
        call_id=getattr(given["tool_context"], "function_call_id", None),
        source=defined_at(function, tool.run_async),
        tool_type=tool_type_of(tool, function),
    )
