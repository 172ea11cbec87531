"""LlamaIndex's workflows: runs, steps and `ctx.store`. Its agents are workflows, and show as agents instead."""

import contextlib
import functools
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextvars import ContextVar
from types import FrameType, ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.activity import Activity, Within, around, start_step
from handoff_trace.integrations.frameworks.hooking import Given, following, hook
from handoff_trace.integrations.frameworks.origins import conversation_of, defined_at, made_at, note_construction
from handoff_trace.integrations.frameworks.shared_state import fields_of, state_of
from handoff_trace.record.callers import is_users, user_source
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Scope, current
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

PACKAGE = "llama-index-workflows"
# The id of the model's call that an agent is answering in this task.
asked: ContextVar[str | None] = ContextVar("handoff_trace.llama_index.call", default=None)
# The agents' own keys in the store.
_PRIVATE = {
    *("agents", "can_handoff_to", "current_agent_name", "current_reasoning", "current_tool_calls", "memory"),
    *("early_stopping_method", "formatted_input_with_state", "handoff_output_prompt", "max_iterations", "next_agent"),
    *("num_iterations", "num_tool_calls", "scratchpad", "user_msg_str"),
}


def install(workflows: ModuleType) -> None:
    # Many programs have a package of their own by this name.
    if "workflows.context.state_store" not in sys.modules or not hasattr(workflows, "Workflow"):
        return
    note_construction(workflows.Workflow)
    note_construction(workflows.Context)
    hook(workflows.Workflow, "run", _run)
    stores = sys.modules["workflows.context.state_store"]
    _watch_store(getattr(stores, "StateStoreFacade", stores.InMemoryStateStore))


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
    return any(cls.__name__ == "AgentWorkflow" for cls in type(workflow).__mro__)


def _run(given: Given) -> Watch:
    workflow, event, context = given["self"], given.get("start_event"), given.get("ctx")
    request = given["**"] or UNRECORDED if event is None else _fields(event)
    memory = None
    if isinstance(request, dict) and (_is_agent(workflow) or _has_agents(workflow)):
        memory, request = request.get("memory"), _content(request.get("user_msg") or UNRECORDED)
    run = start_step(
        PACKAGE,
        workflow.name if _is_agent(workflow) else type(workflow).__name__,
        "agent" if _is_agent(workflow) else "container",
        owner=workflow,
        input=request,
        output_of=_result,
        source=made_at(id(workflow)),
        session=getattr(memory, "session_id", None),
        history=context and conversation_of(context),
    )
    run.kept.update({"request": request, PACKAGE: workflow})
    run.may_be_abandoned()
    return _Launch(run)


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
    return start_step(PACKAGE, name, None, parent=run.scope, input=_fields(event), output_of=_result, source=source)


def _take_turn(run: Activity, agent: Any) -> None:
    def start(parent: Scope) -> Activity:
        request = run.kept["request"] if run.speaker is run else UNRECORDED
        return start_step(PACKAGE, agent.name, "agent", parent=parent, input=request, source=made_at(id(agent)))

    run.turn_of(agent.name, start)


def _fields(event: Any) -> Any:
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
    return _fields(value) or UNRECORDED if hasattr(type(value), "custom_model_dump") else value


def _content(message: Any) -> Any:
    return (message.content or UNRECORDED) if hasattr(message, "blocks") else message


def _keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Agents keep all that their tools share in one dict, "state", so its keys are followed one by one."""
    found = {key: value for key, value in values.items() if key not in _PRIVATE}
    if isinstance(found.get("state"), dict):
        found |= {f"state.{key}": value for key, value in fields_of(found.pop("state")).items()}
    return found


def _watch_store(store: Any) -> None:
    for name, note in (("get", _got), ("get_state", _got_all), ("set", _put), ("set_state", _put_all)):
        setattr(store, name, _noting(getattr(store, name), note))
    edit = store.edit_state

    @contextlib.asynccontextmanager
    async def edit_and_note(self: Any, caller: "_Caller") -> AsyncIterator[Any]:
        async with edit(self) as state:
            guarded(_got_all)(self, caller, state)
            yield state

    @functools.wraps(edit)
    def edit_state(self: Any) -> Any:
        frame = sys._getframe(1)
        return edit_and_note(self, _Caller(frame)) if current() and is_users(frame.f_code.co_filename) else edit(self)

    store.edit_state = edit_state


def _noting(method: Callable[..., Any], note: Callable[..., object]) -> Callable[..., Any]:
    @functools.wraps(method)
    async def call_and_note(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        frame = sys._getframe(1)
        result = await method(self, *args, **kwargs)
        if current():
            guarded(note)(self, frame, result, *args, **kwargs)
        return result

    return call_and_note


class _Caller:
    """A frame as it was when it called `edit_state`."""

    def __init__(self, frame: FrameType) -> None:
        self._frame, self.f_lasti, self.f_lineno = frame, frame.f_lasti, frame.f_lineno

    def __getattr__(self, name: str) -> Any:
        return getattr(self._frame, name)


def _identity(store: object) -> object:
    """An id is used again once its object has gone, as those of a batch's workflows are."""
    return vars(store).setdefault("_handoff_trace", object())


def _is_the_frameworks(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("llama_index.", "workflows."))


def _got(store: Any, frame: FrameType, value: Any, path: str, default: object = ...) -> None:
    if path in _PRIVATE or _is_the_frameworks(frame) or not (found := state_of(_identity(store))):
        return
    state, by = found
    if path == "state" and value is not default:
        state.fetched(by, lambda: _keys({path: value}), frame, (path,))
    elif value is default and not state.is_known(path):
        state.read(by, path, UNRECORDED, user_source())
    else:
        state.fetched(by, lambda: {path: value}, frame, (path,))


def _got_all(store: Any, frame: Any, values: Any) -> None:
    if not _is_the_frameworks(frame) and (found := state_of(_identity(store))):
        found[0].fetched(found[1], lambda: _keys(_fields(values)), frame)


def _put(store: Any, frame: FrameType, _: None, path: str, value: Any) -> None:
    _put_all(store, frame, None, {path: value})


def _put_all(store: Any, frame: FrameType, _: None, state: Any) -> None:
    if not _is_the_frameworks(frame) and (found := state_of(_identity(store))):
        source = {keys.FILE: frame.f_code.co_filename, keys.LINE: frame.f_lineno}
        for key, value in _keys(_fields(state)).items():
            found[0].write(found[1], key, value, source)
