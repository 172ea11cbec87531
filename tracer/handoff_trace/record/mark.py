"""The `with` behaviour that every mark shares."""

from types import TracebackType
from typing import Self, TypeVar

from handoff_trace.record.scope import Scope, active
from handoff_trace.spans import keys

T = TypeVar("T")


class Mark:
    """Opens a span on entry and ends it on exit. When nothing is recording, it does nothing."""

    _scope: Scope | None = None
    _outer: Scope | None = None

    def _start(self) -> Scope | None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._scope = self._start()
        if self._scope:
            self._outer = active.get()
            active.set(self._scope)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._scope:
            # No reset token: a block inside a generator may be left in another context than it was entered in.
            if active.get() is self._scope:
                active.set(self._outer)
            self._scope.end(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)


class WorkMark(Mark):
    """A block that takes an input and produces an output."""

    def input(self, value: T) -> T:
        """Record what the block received, and return it."""
        if self._scope:
            self._scope.set_payload(keys.INPUT, value)
        return value

    def output(self, value: T) -> T:
        """Record what the block produced, and return it."""
        if self._scope:
            self._scope.set_output(value)
        return value
