"""Wrapping a function of any of Python's four sorts so that each call is a span."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from handoff_trace.record.guard import guarded
from handoff_trace.record.holding import held_back
from handoff_trace.record.intervention import Skip
from handoff_trace.record.relay import Watch, async_relaying, relaying
from handoff_trace.record.scope import Scope, current, recording_of
from handoff_trace.record.snapshot import payload_attributes, snapshot
from handoff_trace.spans import keys

F = TypeVar("F", bound=Callable[..., Any])
Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_RECEIVERS = ("self", "cls")


def source_of(function: Callable[..., Any]) -> dict[str, Any]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return {keys.FILE: code.co_filename, keys.LINE: code.co_firstlineno} if code else {}


def wrap(function: F, name: str, open_scope: Callable[[Mapping[str, Any]], Scope | None], *, skippable: bool) -> F:
    """`open_scope` starts a call's span, with the attributes that hold its input."""
    name_arguments = _namer(function)

    @guarded
    def start(args: tuple[Any, ...], kwargs: dict[str, Any], *, can_skip: bool = skippable) -> Scope | None:
        if not current():
            return None
        given = payload_attributes(keys.INPUT, name_arguments(args, kwargs))
        return open_scope({**given, keys.STEP_SKIPPABLE: can_skip or None})

    def intervene(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Skip | Arguments:
        parent = current()
        intervention = recording_of(parent).intervention if parent and skippable else None
        return intervention.step(name, args, kwargs) if intervention else (args, kwargs)

    def held(scope: Scope | None, given: Arguments) -> Skip | None:
        return held_back(scope, name_arguments(*given)) if scope and scope.kind == "tool" else None

    def plain(*args: Any, **kwargs: Any) -> Any:
        if isinstance(given := intervene(args, kwargs), Skip):
            return given.result
        watch = Watch(start(*given))
        skip = held(watch.scope, given)
        return watch.run(skip.give) if skip else watch.run(function, *given[0], **given[1])

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        if isinstance(given := intervene(args, kwargs), Skip):
            return given.result
        watch = Watch(start(*given))
        skip = held(watch.scope, given)
        return watch.run(skip.give) if skip else await watch.run_async(function, *given[0], **given[1])

    def begin(*args: Any, **kwargs: Any) -> Watch:
        watch = _Stream(start(args, kwargs, can_skip=False))
        watch.skip = held(watch.scope, (args, kwargs))
        return watch

    # An object that is called does its work in __call__.
    body = (
        function if inspect.isroutine(function) or isinstance(function, functools.partial) else type(function).__call__
    )
    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(body):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(body):
        wrapper = relaying(function, begin)
    elif inspect.isasyncgenfunction(body):
        wrapper = async_relaying(function, begin)
    return cast(F, functools.wraps(function)(wrapper))


class _Stream(Watch):
    """A generator's output is its items: joined if all are text, else as a list."""

    def __init__(self, scope: Scope | None) -> None:
        super().__init__(scope)
        self._items: list[Any] = []

    @guarded
    def yielded(self, item: Any) -> None:
        if self.scope:
            self._items.append(snapshot(item))

    def finish(self, error: BaseException | None) -> None:
        if self.scope and (self._items or error is None):
            is_text = self._items and all(isinstance(item, str) for item in self._items)
            self.scope.set_output("".join(self._items) if is_text else self._items)
        super().finish(error)


def _namer(function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """A function that gives a call's arguments by name. Defaults that the call did not give are left out."""
    parameters: list[inspect.Parameter] = [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]
    with contextlib.suppress(TypeError, ValueError):
        parameters = list(inspect.signature(function).parameters.values())
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    receiver = names[0] if names and names[0] in _RECEIVERS else None

    def name_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        given = dict(zip(names, args, strict=False))
        if len(args) > len(names):
            given[rest] = args[len(names) :]
        if receiver:
            given.pop(receiver, None)
        return given | kwargs if kwargs else given

    return name_arguments
