"""Marking steps and tools, as decorators or as blocks."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar, overload

from handoff_trace.record.guard import guarded
from handoff_trace.record.holding import refused
from handoff_trace.record.mark import WorkMark
from handoff_trace.record.scope import Scope, current, start
from handoff_trace.record.snapshot import payload_attributes
from handoff_trace.record.wrapping import source_of, wrap
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

F = TypeVar("F", bound=Callable[..., Any])


class StepMark(WorkMark):
    """One step or tool call. Called with a function, it marks every call of that function."""

    def __init__(self, kind: keys.Kind, name: str | None, input: object, attributes: dict[str, Any]) -> None:
        self._kind, self._name, self._input, self._attributes = kind, name, input, attributes

    def __call__(self, function: F) -> F:
        if isinstance(function, staticmethod | classmethod):
            return type(function)(self(function.__func__))
        name = self._name or getattr(function, "__name__", type(function).__name__)
        attributes = self._attributes | source_of(function)
        return wrap(
            function,
            name,
            lambda given: _open(self._kind, name, {**attributes, **given}),
            skippable=self._kind == "step",
        )

    def __enter__(self) -> Self:
        super().__enter__()
        if self._scope and self._kind == "tool" and (skip := refused(self._scope)):
            self.__exit__(None, skip.error, None)
            skip.give()
        return self

    @guarded
    def reads(self, keys_read: Iterable[str]) -> None:
        """State which keys of its input the step asked for, missing ones included. Unstated, they are unknown."""
        if self._scope:
            self._scope.set({keys.STEP_READS: [str(key) for key in keys_read]})

    @guarded
    def _start(self) -> Scope | None:
        if not current():
            return None
        given = payload_attributes(keys.INPUT, self._input) if self._input is not UNRECORDED else {}
        return _open(self._kind, self._name or self._kind, self._attributes | given)


@overload
def step(name: F, /) -> F: ...
@overload
def step(name: str | None = None, /, *, input: object = UNRECORDED, attempt: int | None = None) -> StepMark: ...
def step(name: Any = None, /, *, input: object = UNRECORDED, attempt: int | None = None) -> Any:
    """Mark a step: `@step`, `@step("name")`, or `with step("name", input=x) as s: s.output(y)`.

    A decorated function's arguments are its input, and what it returns or yields is its output.
    """
    return _mark("step", name, input, {keys.STEP_ATTEMPT: attempt})


@overload
def tool(name: F, /) -> F: ...
@overload
def tool(name: str | None = None, /, *, input: object = UNRECORDED) -> StepMark: ...
def tool(name: Any = None, /, *, input: object = UNRECORDED) -> Any:
    """Mark a tool call, in the same ways as a step."""
    return _mark("tool", name, input, {keys.OPERATION: "execute_tool"})


def _mark(kind: keys.Kind, name: Any, input: object, attributes: dict[str, Any]) -> Any:
    if callable(name) or isinstance(name, classmethod):
        return StepMark(kind, None, input, attributes)(name)
    caller = sys._getframe(2)
    return StepMark(kind, name, input, attributes | {keys.FILE: caller.f_code.co_filename, keys.LINE: caller.f_lineno})


def _open(kind: keys.Kind, name: str, attributes: dict[str, Any]) -> Scope | None:
    return start(kind, name, attributes | {keys.TOOL_NAME: name} if kind == "tool" else attributes)
