"""The points at which an experiment may change a run. Ordinary tracing has no intervention and changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Skip:
    """Do not run the step; its caller gets `result`."""

    result: Any


class Intervention:
    def handoff(self, producer: str | None, consumer: str | None, key: str | None, produced: Any, seen: Any) -> Any:
        """What the consumer gets. The names are those that the call gave."""
        return seen

    def merged(self, producers: list[str], consumer: str | None, key: str | None, values: list[Any], seen: Any) -> Any:
        """What the consumer of a merge gets."""
        return seen

    def step(
        self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Skip | tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments that a decorated step is called with, or a Skip."""
        return args, kwargs


pending: ContextVar[Intervention | None] = ContextVar("handoff_trace.intervention", default=None)


@contextmanager
def intervening(intervention: Intervention) -> Iterator[None]:
    """Apply the intervention to runs started inside the block."""
    token = pending.set(intervention)
    try:
        yield
    finally:
        pending.reset(token)
