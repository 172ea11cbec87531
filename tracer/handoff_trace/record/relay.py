"""Generators that stand in for other generators, so that a span can follow their work."""

import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, ParamSpec

from handoff_trace.record.intervention import Skip
from handoff_trace.record.scope import Scope, active

P = ParamSpec("P")


class Watch:
    """Follows one call. Its span is current only inside `with watch:`, so a generator's is not while it is paused."""

    # What an experiment gives in place of the call.
    skip: Skip | None = None

    def __init__(self, scope: Scope | None) -> None:
        self.scope = self._inner = scope
        self._outer: Scope | None = None

    def __enter__(self) -> None:
        if self.scope:
            self._outer = active.get()
            active.set(self._inner)

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        if self.scope:
            # A block inside the generator may still be open.
            self._inner = active.get()
            active.set(self._outer)

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            with self:
                result = function(*args, **kwargs)
        except BaseException as error:
            self.close(error)
            raise
        return self.returned(result)

    async def run_async(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            with self:
                result = await function(*args, **kwargs)
        except BaseException as error:
            self.close(error)
            raise
        return self.returned(result)

    def returned(self, result: Any) -> Any:
        if self.scope:
            self.scope.set_output(result)
            self.scope.end()
        return result

    def yielded(self, item: Any) -> None:
        """The call gave one more item."""

    def finish(self, error: BaseException | None) -> None:
        """Record what the call gave, and end its span."""
        if self.scope:
            self.scope.end(error)

    def may_be_abandoned(self) -> None:
        if self.scope:
            self.scope.recording.recorder.unfinished[self] = lambda: self.close(GeneratorExit())

    def close(self, error: BaseException | None = None) -> None:
        if self.scope and not self.scope.ended:
            self.scope.recording.recorder.unfinished.pop(self, None)
            self.finish(error)


def relaying(
    function: Callable[P, Generator[Any, Any, Any]], begin: Callable[P, Watch]
) -> Callable[P, Generator[Any, Any, Any]]:
    def relay(*args: P.args, **kwargs: P.kwargs) -> Generator[Any, Any, Any]:
        watch = begin(*args, **kwargs)
        watch.may_be_abandoned()
        try:
            inner = _items(watch.skip) if watch.skip else function(*args, **kwargs)
            resume: Callable[[Any], Any] = inner.send
            value = None
            while True:
                try:
                    with watch:
                        item = resume(value)
                except StopIteration as stop:
                    watch.close(value if isinstance(value, GeneratorExit) else None)
                    return stop.value
                watch.yielded(item)
                try:
                    resume, value = inner.send, (yield item)
                except BaseException as error:
                    resume, value = inner.throw, error
        except BaseException as error:
            watch.close(error)
            raise

    return relay


def async_relaying(
    function: Callable[P, AsyncGenerator[Any, Any]], begin: Callable[P, Watch]
) -> Callable[P, AsyncGenerator[Any, Any]]:
    async def relay(*args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[Any, Any]:
        watch = begin(*args, **kwargs)
        watch.may_be_abandoned()
        try:
            inner = _async_items(watch.skip) if watch.skip else function(*args, **kwargs)
            pending, value = _first_step(inner), None
            while True:
                try:
                    with watch:
                        item = await pending
                except StopAsyncIteration:
                    watch.close(value if isinstance(value, GeneratorExit) else None)
                    return
                watch.yielded(item)
                try:
                    value = yield item
                    pending = inner.asend(value)
                except BaseException as error:
                    pending, value = inner.athrow(error), error
        except BaseException as error:
            watch.close(error)
            raise

    return relay


def _items(skip: Skip) -> Generator[Any, Any, None]:
    """A generator's items are recorded as a list, or as one text."""
    recorded = skip.give()
    yield from recorded if isinstance(recorded, list) else [recorded]


async def _async_items(skip: Skip) -> AsyncGenerator[Any, Any]:
    for item in _items(skip):
        yield item


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Start it without the event loop's hooks. At shutdown the loop would close it and its relay together, and fail."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
