"""The `ctx.store` of LlamaIndex's workflows and agents."""

import contextlib
import functools
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from types import FrameType, ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.shared_state import fields_of, state_of
from handoff_trace.integrations.frameworks.workflows import all_fields
from handoff_trace.record.callers import is_users, user_source
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import current
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

# The agents' own keys in the store.
_PRIVATE = {
    *("agents", "can_handoff_to", "current_agent_name", "current_reasoning", "current_tool_calls", "memory"),
    *("early_stopping_method", "formatted_input_with_state", "handoff_output_prompt", "max_iterations", "next_agent"),
    *("num_iterations", "num_tool_calls", "scratchpad", "user_msg_str"),
}


def install(module: ModuleType) -> None:
    store = getattr(module, "StateStoreFacade", module.InMemoryStateStore)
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


def _keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Agents keep all that their tools share in one dict, "state", so its keys are followed one by one."""
    found = {key: value for key, value in values.items() if key not in _PRIVATE}
    if isinstance(found.get("state"), dict):
        found |= {f"state.{key}": value for key, value in fields_of(found.pop("state")).items()}
    return found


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
        found[0].fetched(found[1], lambda: _keys(all_fields(values)), frame)


def _put(store: Any, frame: FrameType, _: None, path: str, value: Any) -> None:
    _put_all(store, frame, None, {path: value})


def _put_all(store: Any, frame: FrameType, _: None, state: Any) -> None:
    if not _is_the_frameworks(frame) and (found := state_of(_identity(store))):
        source = {keys.FILE: frame.f_code.co_filename, keys.LINE: frame.f_lineno}
        for key, value in _keys(all_fields(state)).items():
            found[0].write(found[1], key, value, source)
