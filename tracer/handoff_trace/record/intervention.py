"""The points at which an experiment may change a run. Ordinary tracing has no intervention and changes nothing.

Whatever records a span asks its recording's intervention, if it has one. `holding.py` does so for tools.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from handoff_trace.providers.api import ModelReply, ModelRequest, Recorded


@dataclass(frozen=True, slots=True)
class Skip:
    """Do not run the step or tool; its caller gets `result`, or else the error that it raised before."""

    result: Any
    error: Exception | None = None

    def give(self) -> Any:
        if self.error:
            raise self.error
        return self.result


class OpenSpan(Protocol):
    """What an intervention needs of a `Scope`."""

    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def parent(self) -> "OpenSpan | None": ...
    @property
    def context(self) -> tuple[int, int]: ...


class Intervention:
    # It is one run of `ablate`, and not merely told the tasks or given a replay file.
    is_experiment = False

    def replaces_run(self, name: str) -> bool:
        """Whether the program's own `run` block of this name is left out, so that its work joins the experiment's."""
        return False

    def task_of(self, text: str) -> str | None:
        """The task whose input the text holds. Outside any framework, each task gets a trace of its own."""
        return None

    def request(self, request: ModelRequest, call: OpenSpan) -> ModelRequest:
        """The request to send and to record."""
        return request

    def reply(self, request: ModelRequest, call: OpenSpan) -> Recorded | None:
        """The reply to give in place of the model's. None: send the request. It may raise `RequestRefused`."""
        return None

    def screens(self, request: ModelRequest) -> bool:
        """Whether the reply must go through `instead_of` before the program gets any of it."""
        return False

    def instead_of(self, request: ModelRequest, reply: ModelReply, call: OpenSpan) -> Recorded | None:
        """What the program gets in place of a reply that asks for a tool which nothing could hold back."""
        return None

    def recorded_result(self, tool: OpenSpan, arguments: Any) -> Skip | None:
        """What the caller gets in place of running the tool. `arguments` is its span's input. None: run it."""
        return None

    def check_allowed(self, tool: str) -> None:
        """Raises `PermissionError` unless a tool that cannot be answered from the record may run."""

    def may_send(self, server: str) -> bool:
        """Whether the program may act on this "host:port" outside any tool."""
        return True

    def produced(self, span: OpenSpan, value: Any) -> None:
        """Told of each live value: a step's or tool's output, a reply's text, a graph's input, a node's update."""

    def lacked(self, node: OpenSpan, state: Mapping[str, Any]) -> Mapping[str, Any]:
        """The keys to set in the state that a graph's node or router is about to get, and in that one's alone."""
        return {}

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
# For every run of a process that `exec` or `ablate` started.
for_process: Intervention | None = None


def in_force() -> Intervention | None:
    """The intervention of a run that starts now."""
    return pending.get() or for_process


@contextmanager
def intervening(intervention: Intervention) -> Iterator[None]:
    """Apply the intervention to runs started inside the block."""
    token = pending.set(intervention)
    try:
        yield
    finally:
        pending.reset(token)
