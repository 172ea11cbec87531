"""CrewAI: crews, their tasks under each agent's role, lone agents, tools, and flows with their state."""

import asyncio
import inspect
import re
from collections.abc import Mapping
from contextvars import ContextVar
from itertools import takewhile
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
from handoff_trace.integrations.frameworks.origins import defined_at, made_at, note_construction, tool_type_of
from handoff_trace.integrations.frameworks.shared_state import Fields, fields_of, watch_attribute
from handoff_trace.integrations.hooking import Given, by_name, hook, hook_overrides
from handoff_trace.model.payloads import texts
from handoff_trace.record.callers import user_source
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Scope
from handoff_trace.record.snapshot import payload_attributes, snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

_PACKAGE = "crewai"
# CrewAI fills these from a crew's inputs. When there are none it leaves them in the prompt, and says nothing.
_PLACEHOLDER = re.compile(r"(?<!\{)\{([A-Za-z_][\w-]*)\}")
# The fields of a task or an agent in which it does so.
_TEMPLATES = ("description", "expected_output", "output_file", "role", "goal", "backstory")
# A result of no more words than this, such as "All checks are done", is a status.
_STATUS_WORDS = 6
# The id of the model's call that this thread is answering.
_asked: ContextVar[str | None] = ContextVar("handoff_trace.crewai.call", default=None)


def install(crewai: ModuleType) -> None:
    for cls in (crewai.Crew, crewai.Task, crewai.Agent):
        note_construction(cls)
    hook_overrides(crewai.Crew, ("kickoff", "akickoff"), _crew)
    hook_overrides(crewai.Task, ("_execute_core", "_aexecute_core"), _task)
    hook_overrides(crewai.Agent, ("execute_task", "aexecute_task"), _coworker)
    hook(crewai.Agent, "kickoff", lambda given: None if asyncio._get_running_loop() else _lone_agent(given))
    hook(crewai.Agent, "kickoff_async", _lone_agent)
    hook_overrides(crewai.tools.BaseTool, ("run", "arun"), _tool)
    hook_overrides(crewai.tools.structured_tool.CrewStructuredTool, ("invoke", "ainvoke"), _structured_tool)
    for name in ("kickoff_async", "resume_async"):
        hook(crewai.Flow, name, _flow)
    hook(crewai.Flow, "_execute_method", _flow_step)
    watch_attribute(crewai.Flow, "state", _locate)


def install_executor(module: ModuleType) -> None:
    for cls in list(vars(module).values()):
        if isinstance(cls, type) and cls.__module__ == module.__name__:
            hook_overrides(cls, ("_execute_single_native_tool_call",), _note_call)


def _note_call(given: Given) -> None:
    call = given.get("tool_call")
    _asked.set(given.get("call_id") or (call.get("id") if isinstance(call, dict) else getattr(call, "id", None)))


def _crew(given: Given) -> Activity | None:
    crew = given["self"]
    # To stream, it calls itself again in a thread with streaming off.
    if crew.stream or is_inside(crew):
        return None
    name, source = crew.name or "crew", made_at(id(crew))
    inputs = given.get("inputs") or UNRECORDED
    run = start_step(_PACKAGE, name, "container", owner=crew, input=inputs, output_of=_validated, source=source)
    # A callback may make other inputs from these.
    if type(inputs) is dict and not getattr(crew, "before_kickoff_callbacks", None):
        _note_unnamed_inputs(run, crew, inputs, source)
    return run


@guarded
def _note_unnamed_inputs(run: Activity, crew: Any, inputs: dict[str, Any], source: Mapping[str, Any]) -> None:
    """`inputs={"topic": "AI in healthcare"}` reaches no model without a `{topic}`. One word may be an id or a year."""
    holders = [*crew.tasks, *crew.agents, *(task.agent for task in crew.tasks), getattr(crew, "manager_agent", None)]
    fields = (
        getattr(each, prefix + name, None) for each in holders for name in _TEMPLATES for prefix in ("", "_original_")
    )
    written = "\n".join(field for field in fields if isinstance(field, str))
    phrases = {key: value for key, value in inputs.items() if type(value) is str and " " in value.strip()}
    unnamed = {key: value for key, value in phrases.items() if f"{{{key}}}" not in written and value not in written}
    # CrewAI adds this one to the first task by itself.
    unnamed.pop("crewai_trigger_payload", None)
    if unnamed:
        run.scope.set({keys.STEP_SETTINGS: ["unnamed_input=" + " or ".join(f"{{{key}}}" for key in unnamed)]})
        seen = {"tasks": [task.description for task in crew.tasks]}
        note_handoff_to(run, seen | unnamed, seen, "kickoff(inputs=...)", source)


def _validated(output: Any) -> Any:
    return getattr(output, "pydantic", None) or getattr(output, "json_dict", None) or getattr(output, "raw", output)


def _task(given: Given) -> Activity | None:
    task = given["self"]
    if not (agent := given.get("agent") or task.agent) or is_inside(agent):
        return None
    source = made_at(id(task))
    listed = task.context if isinstance(task.context, list) else None
    context = None if listed is None else f"[{', '.join(each.name or _role(each.agent) for each in listed)}]"
    settings = {"context": context, "output_model": task.output_pydantic or task.output_json}
    step = _work(agent, task, given.get("context"), source=source, settings=settings)
    if task.context and listed is None and not given.get("context"):
        _note_missing_context(step, task, agent, source)
    step.scope.set({keys.STEP_ALIASES: [task.name] if task.name else None})
    if task._original_description is None:
        for key in dict.fromkeys(_PLACEHOLDER.findall(task.description)):
            step.scope.add_event(keys.READ_EVENT, {keys.KEY: key, **source})
    return step


@guarded
def _note_missing_context(step: Activity, task: Any, agent: Any, source: Mapping[str, Any]) -> None:
    """A task that names no context is given every earlier output. If it is asynchronous, it is given none."""
    tasks = getattr(agent.crew, "tasks", ())
    earlier = takewhile(lambda each: each is not task, tasks) if any(each is task for each in tasks) else ()
    for each in (each for each in earlier if each.output and not each.async_execution):
        seen, about = {"task": task.description}, {keys.PRODUCERS: [_role(each.agent)], **source}
        note_handoff_to(step, seen | {"output": each.output.raw}, seen, "context=[...]", about)


def _coworker(given: Given) -> Activity | None:
    """An agent at work on a task that another one delegated."""
    agent = given["self"]
    return None if is_inside(agent) else _work(agent, given["task"], given.get("context"), source=made_at(id(agent)))


def _work(agent: Any, task: Any, context: str | None, **more: Any) -> Activity:
    asked = {"task": task.description, "context": context} if context else task.description
    return _agent_step(agent, asked, **more)


def _agent_step(agent: Any, asked: object, **more: Any) -> Activity:
    more |= {"owner": agent, "instructions": agent.backstory}
    return start_step(_PACKAGE, _role(agent), "agent", input=asked, output_of=_validated, **more)


def _role(agent: Any) -> str:
    """As it was written, so that a role such as "{topic} researcher" is one step whatever the topic."""
    return " ".join(str(getattr(agent, "_original_role", None) or getattr(agent, "role", "task")).split())


def _lone_agent(given: Given) -> Activity:
    return _agent_step(given["self"], given["messages"], source=made_at(id(given["self"])))


def _tool(given: Given) -> Activity | None:
    tool = given["self"]
    function = getattr(tool, "func", None) or tool._run
    named = by_name(inspect.signature(function), given["args"], given["**"]) if given.get("args") else None
    return _start_tool(tool, {key: value for key, value in (named or {}).items() if key != "**"} | given["**"])


def _structured_tool(given: Given) -> Activity | None:
    return _start_tool(getattr(given["self"], "_original_tool", None) or given["self"], given["input"])


def _start_tool(tool: Any, arguments: object) -> Activity | None:
    if is_inside(tool):
        return None
    source = defined_at(getattr(tool, "func", None), getattr(tool, "_run", None))
    call_id = _asked.get()
    _asked.set(None)
    return start_tool(tool.name, arguments, owner=tool, call_id=call_id, source=source, tool_type=tool_type_of(tool))


def _is_internal(flow: object) -> bool:
    """CrewAI builds its own agent loop and memory as flows."""
    return type(flow).__module__.startswith("crewai.") and type(flow).__name__ != "Flow"


def _flow(given: Given) -> Activity | None:
    flow = given["self"]
    if _is_internal(flow) or flow.stream or is_inside(flow):
        return None
    is_outermost = not any(around())
    run = start_step(
        _PACKAGE,
        flow.name or type(flow).__name__,
        "container",
        owner=flow,
        input=given.get("inputs") or given.get("feedback") or UNRECORDED,
        output_of=_returned,
        source=user_source(),
    )
    # Its inputs may give it the id of a state that was saved earlier.
    if is_outermost:
        run.last_things.append(lambda: run.scope.set({keys.CONVERSATION: flow.flow_id or None}))
    return run


def _returned(result: Any) -> Any:
    if result is None or isinstance(result, BaseException):
        return UNRECORDED
    if type(result) is list:
        return [_plain(item) for item in result]
    return _plain(result)


def _plain(result: Any) -> Any:
    return _validated(result) if type(result).__module__.startswith("crewai.") else result


def _flow_step(given: Given) -> Activity | None:
    flow, name = given["self"], given["method_name"]
    if _is_internal(flow):
        return None
    method = getattr(type(flow), name, None)
    handed, source = _returned(next(iter(given.get("args", ())), None)), defined_at(getattr(method, "_meth", method))
    run = next((each for each in around() if each.owner is flow), None)
    step = start_step(_PACKAGE, name, None, input=handed, output_of=lambda result: _returned(result[0]), source=source)
    if run:
        step.last_things.append(lambda: run.kept.update({name: step.output}))
        if handed is not UNRECORDED:
            _note_join(step, flow, run.kept, handed, source)
    return step


def _note_join(step: Activity, flow: Any, outputs: dict[str, Any], handed: object, source: Mapping[str, Any]) -> None:
    """A method that listens to `and_(a, b)` is handed only the result of whichever ended last, so that is a merge.

    A result that is a mere status, or that is in the flow's state too, was not meant to come this way.
    """
    condition = flow._listen_condition(step.scope.name) if hasattr(flow, "_listen_condition") else None
    awaited = condition.get("and", ()) if isinstance(condition, dict) else ()
    results = {name: outputs.get(name, UNRECORDED) for name in awaited if isinstance(name, str)}
    state = "\n".join(texts(snapshot(fields_of(flow._state)))) if results else ""
    writes = {name: result for name, result in results.items() if result is handed or _says_more(result, state)}
    if len(writes) > 1:
        name, ids = f"{', '.join(writes)} → {step.scope.name}", step.scope.trace.steps
        about = {keys.PRODUCERS: list(writes), keys.CONSUMER: step.scope.name, keys.BOUNDARY: "and_", **source}
        about |= payload_attributes(keys.PRODUCED, list(writes.values())) | payload_attributes(keys.SEEN, handed)
        links = [*(ids[each] for each in writes), step.scope.context]
        Scope("handoff", name, step.scope, about | {keys.CHANGED: True}, links).end()


def _says_more(result: object, state: str) -> bool:
    said = [] if result is UNRECORDED else texts(snapshot(result))
    return any(len(text.split()) > _STATUS_WORDS and text not in state for text in said)


def _locate(flow: Any) -> tuple[str, Fields] | None:
    def fields() -> dict[str, Any]:
        return {key: value for key, value in fields_of(flow._state).items() if key != "id"}

    return None if _is_internal(flow) else (flow.flow_id, fields)
