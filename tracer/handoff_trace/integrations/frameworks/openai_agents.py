"""OpenAI Agents: a run, its agents in turn, and their function tools. The SDK's own tracing is left as it is."""

import functools
import importlib
from types import ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.activity import Activity, Within, around, start_step, start_tool, unchanged
from handoff_trace.integrations.frameworks.origins import defined_at, made_at, note_construction
from handoff_trace.integrations.hooking import Given, hook
from handoff_trace.model.payloads import parsed
from handoff_trace.record.callers import user_source
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Scope, active
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

_PACKAGE = "openai-agents"
# The step of each `with trace(...)` block that is open, and what was current before it.
_blocks: dict[int, tuple[Activity, Scope | None]] = {}


def install(agents: ModuleType) -> None:
    # Many programs have a package of their own by this name.
    if not hasattr(agents, "RunContextWrapper"):
        return
    run, loop, tools = (
        importlib.import_module(f"agents.{name}")
        for name in ("run", "run_internal.run_loop", "run_internal.tool_execution")
    )
    note_construction(agents.Agent)
    hook(run.AgentRunner, "run", lambda given: _run(given, given["input"]))
    hook(run, "start_streaming", _streamed_run)
    hook(run, "run_single_turn", _turn)
    hook(loop, "run_single_turn_streamed", _turn)
    for module in (run, loop):
        hook(module, "resolve_interrupted_turn", _turn)
    if wrapped := getattr(agents.tool, "_FunctionToolInvocationResult", None):
        hook(tools, "_invoke_function_tool_with_metadata", lambda given: _tool(given, wrapped))
    else:
        hook(tools, "invoke_function_tool", lambda given: _tool(given, None))
    for block in (agents.tracing.traces.TraceImpl, agents.tracing.traces.NoOpTrace):
        hook(block, "__enter__", _enter_block)
        hook(block, "__exit__", _leave_block)


def _run(given: Given, request: object) -> Activity:
    config, agent = given.get("run_config"), given["starting_agent"]
    session = given.get("session")
    if resumed := getattr(request, "_current_agent", None):
        agent, request = resumed, request._original_input  # type: ignore[attr-defined]
    conversation = getattr(session, "session_id", given.get("conversation_id") or getattr(config, "group_id", None))
    common: Given = {"input": request, "session": conversation}
    if agent.handoffs:
        name = getattr(config, "workflow_name", None) or "Agent workflow"
        run = start_step(_PACKAGE, name, "container", source=user_source() or made_at(id(agent)), **common)
    else:
        common |= {"settings": _settings(agent, config, None), "instructions": agent.instructions}
        run = start_step(_PACKAGE, agent.name, "agent", source=made_at(id(agent)), **common)
    run.output_of = functools.partial(_final_output, run)
    run.kept.update({_PACKAGE: agent, "request": request})
    return run


def _streamed_run(given: Given) -> Activity:
    run = _run(given, given.get("run_state") if given.get("is_resumed_state") else given["starting_input"])
    run.output_of = lambda _: _final_output(run, given["streamed_result"])
    return run


def _final_output(run: Activity, result: Any) -> Any:
    if result.interruptions:
        run.scope.set({keys.STATUS: "paused"})
    return UNRECORDED if result.final_output is None else result.final_output


def _turn(given: Given) -> Watch | None:
    """One model call with its tools. An agent's step is all its turns in a row."""
    run = next((each for each in around() if _PACKAGE in each.kept), None)
    agent = given["bindings"].public_agent
    if not run or not run.kept[_PACKAGE].handoffs:
        return None

    def start(parent: Scope) -> Activity:
        before = run.speaker.owner
        return start_step(
            _PACKAGE,
            agent.name,
            "agent",
            owner=agent,
            parent=parent,
            input=UNRECORDED if before else run.kept["request"],
            source=made_at(id(agent)),
            settings=_settings(agent, given["run_config"], before),
            instructions=agent.instructions,
        )

    return Within(run.turn_of(agent.name, start).scope)


def _settings(agent: Any, config: Any, before: Any) -> dict[str, object]:
    settings = {"call_model_input_filter": getattr(config, "call_model_input_filter", None)}
    if before:
        handoff = next((each for each in before.handoffs if getattr(each, "agent_name", None) == agent.name), None)
        settings["input_filter"] = getattr(handoff, "input_filter", None) or config.handoff_input_filter
    return settings | {"output_type": agent.output_type, "max_tokens": agent.model_settings.max_tokens}


def _tool(given: Given, wrapped: type | None) -> Activity:
    tool, arguments = given["function_tool"], parsed(given["arguments"] or "{}")
    function = getattr(tool, "__wrapped__", None)
    return start_tool(
        tool.name,
        arguments,
        call_id=given["context"].tool_call_id,
        source=defined_at(function, tool.on_invoke_tool),
        output_of=(lambda result: result.output) if wrapped else unchanged,
        tool_type="agent" if getattr(tool, "_is_agent_tool", False) else None,
        result_for=wrapped or unchanged,
    )


def _enter_block(given: Given) -> None:
    """`with trace("name"):` is how a program says that several runs are one."""
    trace = given["self"]
    name = trace.name if type(trace).__name__ == "TraceImpl" else "trace"
    block = start_step(_PACKAGE, name, "container", source=user_source())
    block.scope.set({keys.CONVERSATION: getattr(trace, "group_id", None)})
    _blocks[id(trace)] = block, active.get()
    active.set(block.scope)


def _leave_block(given: Given) -> None:
    if entry := _blocks.pop(id(given["self"]), None):
        active.set(entry[1])
        entry[0].close(given["exc_val"])
