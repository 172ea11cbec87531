"""LlamaIndex's workflows: runs and steps. Its agents are workflows, and show as agents instead."""

import functools
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.activity import Activity, Within, around, start_step
from handoff_trace.integrations.frameworks.origins import conversation_of, defined_at, made_at, note_construction
from handoff_trace.integrations.frameworks.shared_state import fields_of
from handoff_trace.integrations.hooking import Given, following, hook, kinds_of
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Scope, current
from handoff_trace.spans.payload import UNRECORDED

PACKAGE = "llama-index-workflows"
# The id of the model's call that an agent is answering in this task.
asked: ContextVar[str | None] = ContextVar("handoff_trace.llama_index.call", default=None)


def install_runs(module: ModuleType) -> None:
    # A program may have a package of its own by this name.
    if hasattr(module, "WorkflowMeta"):
        note_construction(module.Workflow)
        hook(module.Workflow, "run", _run)


def install_contexts(module: ModuleType) -> None:
    note_construction(module.Context)


def install_steps(module: Any) -> None:
    bind = module.partial

    @functools.wraps(bind)
    async def bind_and_follow(**given: Any) -> Any:
        step = await bind(**given)
        if not current():
            return step
        return functools.partial(following(step.func, lambda _: _step(given)), *step.args, **step.keywords)

    module.partial = bind_and_follow


def _is_agent(workflow: object) -> bool:
    return hasattr(workflow, "take_step")


def _has_agents(workflow: object) -> bool:
    return "AgentWorkflow" in kinds_of(workflow)


def _run(given: Given) -> Watch:
    workflow, event, context = given["self"], given.get("start_event"), given.get("ctx")
    request = given["**"] or UNRECORDED if event is None else all_fields(event)
    memory = None
    if isinstance(request, dict) and (_is_agent(workflow) or _has_agents(workflow)):
        memory, request = request.get("memory"), _request(request)
    run = start_step(
        PACKAGE,
        workflow.name if _is_agent(workflow) else type(workflow).__name__,
        "agent" if _is_agent(workflow) else "container",
        owner=workflow,
        input=request,
        output_of=_result,
        source=made_at(id(workflow)),
        instructions=workflow.system_prompt if _is_agent(workflow) else None,
        session=getattr(memory, "session_id", None),
        history=conversation_of(holder) if (holder := memory or context) else None,
    )
    run.kept.update({"request": request, PACKAGE: workflow})
    run.may_be_abandoned()
    return _Launch(run)


def _request(given: Given) -> object:
    """The user's message, at the end of the `chat_history` if there is one."""
    latest, history = _content(given.get("user_msg") or UNRECORDED), given.get("chat_history")
    if not (isinstance(history, list) and history and all(hasattr(each, "blocks") for each in history)):
        return latest
    said = [{"role": getattr(each.role, "value", each.role), "content": each.content or ""} for each in history]
    return said if latest is UNRECORDED else [*said, {"role": "user", "content": latest}]


class _Launch(Within):
    """`run` only starts the work, and returns a handler."""

    def __init__(self, run: Activity) -> None:
        super().__init__(run.scope)
        self._run = run

    def returned(self, result: Any) -> Any:
        guarded(lambda: getattr(result, "_result_task", result).add_done_callback(self._done))()
        return result

    def close(self, error: BaseException | None = None) -> None:
        self._run.close(error)

    def _done(self, task: Any) -> None:
        try:
            result = task.result()
        except BaseException as error:
            self._run.close(error)
        else:
            self._run.returned(result)


def _step(given: Given) -> Watch | None:
    workflow, event = given["workflow"], given["event"]
    run = next((each for each in around() if each.kept.get(PACKAGE) is workflow), None)
    if run is None:
        return None
    name = given["func"].__name__
    if _is_agent(workflow) or _has_agents(workflow):
        asked.set(getattr(event, "tool_id", None))
        if _has_agents(workflow) and name == "setup_agent":
            _take_turn(run, workflow.agents[event.current_agent_name])
        return Within(run.speaker.scope)
    source = defined_at(given["func"])
    return start_step(PACKAGE, name, None, parent=run.scope, input=all_fields(event), output_of=_result, source=source)


def _take_turn(run: Activity, agent: Any) -> None:
    def start(parent: Scope) -> Activity:
        request = run.kept["request"] if run.speaker is run else UNRECORDED
        about = {"source": made_at(id(agent)), "instructions": agent.system_prompt}
        return start_step(PACKAGE, agent.name, "agent", parent=parent, input=request, **about)

    run.turn_of(agent.name, start)


def all_fields(event: Any) -> Any:
    """An event or a store keeps the fields that it does not declare in a dict of its own."""
    return {**fields_of(event), **(getattr(event, "_data", None) or {})}


def _result(value: Any) -> Any:
    if value is None:
        return UNRECORDED
    if isinstance(value, list):
        return [_result(item) for item in value]
    if hasattr(type(value), "_get_result") and value.result is not None:
        return _result(value.result)
    if type(value).__name__ == "AgentOutput":
        return value.structured_response or _content(value.response)
    return all_fields(value) or UNRECORDED if hasattr(type(value), "custom_model_dump") else value


def _content(message: Any) -> Any:
    return (message.content or UNRECORDED) if hasattr(message, "blocks") else message
