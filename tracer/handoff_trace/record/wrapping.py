"""Wrapping a function of any of Python's four sorts so that each call is a span."""

import contextlib
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from typing import Any, TypeVar, cast

from handoff_trace.record.guard import guarded
from handoff_trace.record.intervention import Skip
from handoff_trace.record.scope import Scope, active, current
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans import keys

F = TypeVar("F", bound=Callable[..., Any])
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def source_of(function: Callable[..., Any]) -> dict[str, Any]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return {keys.FILE: code.co_filename, keys.LINE: code.co_firstlineno} if code else {}


def wrap(function: F, name: str, open_scope: Callable[[], Scope | None], *, skippable: bool) -> F:
    try:
        signature: inspect.Signature | None = inspect.signature(function)
    except (TypeError, ValueError):
        signature = None

    def intervene(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Skip | Arguments:
        parent = current()
        intervention = parent.recording.intervention if isinstance(parent, Scope) and skippable else None
        return intervention.step(name, args, kwargs) if intervention else (args, kwargs)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_Call":
        scope = open_scope()
        if scope:
            scope.set_payload(keys.INPUT, _named(signature, args, kwargs))
        return _Call(scope)

    def plain(*args: Any, **kwargs: Any) -> Any:
        if isinstance(given := intervene(args, kwargs), Skip):
            return given.result
        with begin(*given) as call, call.running():
            return call.returned(function(*given[0], **given[1]))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        if isinstance(given := intervene(args, kwargs), Skip):
            return given.result
        with begin(*given) as call, call.running():
            return call.returned(await function(*given[0], **given[1]))

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with begin(args, kwargs) as call:
            inner = function(*args, **kwargs)
            resume, value = inner.send, None
            while True:
                try:
                    with call.running():
                        item = resume(value)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = inner.send, (yield call.yielded(item))
                except BaseException as error:
                    resume, value = inner.throw, error

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with begin(args, kwargs) as call:
            inner = function(*args, **kwargs)
            resume, value = inner.asend, None
            while True:
                try:
                    with call.running():
                        item = await resume(value)
                except StopAsyncIteration:
                    return
                try:
                    resume, value = inner.asend, (yield call.yielded(item))
                except BaseException as error:
                    resume, value = inner.athrow, error

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return cast(F, functools.wraps(function)(wrapper))


class _Call:
    """One call of a wrapped function. A generator's span is current only while its own code runs."""

    def __init__(self, scope: Scope | None) -> None:
        self._scope = scope
        self._items: list[Any] = []

    def __enter__(self) -> "_Call":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._scope:
            if self._items:
                is_text = all(isinstance(item, str) for item in self._items)
                self._scope.set_output("".join(self._items) if is_text else self._items)
            self._scope.end(error)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        outer = active.get()
        active.set(self._scope or outer)
        try:
            yield
        finally:
            active.set(outer)

    def returned(self, value: Any) -> Any:
        if self._scope:
            self._scope.set_output(value)
        return value

    def yielded(self, item: Any) -> Any:
        if self._scope:
            self._items.append(snapshot(item))
        return item


@guarded
def _named(signature: inspect.Signature | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    if signature is not None:
        with contextlib.suppress(TypeError):
            given = signature.bind(*args, **kwargs).arguments
            return {name: value for name, value in given.items() if name not in ("self", "cls")}
    return {"args": args, **kwargs}
