"""The step of an unmarked function: one span from the first model call of an invocation to the end of its last."""

import weakref
from collections import deque
from collections.abc import Callable
from types import FrameType
from typing import Any

from handoff_trace.record.callers.actors import Actor, arguments_of
from handoff_trace.record.callers.stack import Invocation, is_users, source_of_frame, user_source
from handoff_trace.record.guard import suppressed
from handoff_trace.record.recording import TraceState
from handoff_trace.record.scope import Recording, Scope
from handoff_trace.record.snapshot import payload_attributes
from handoff_trace.spans import keys


class _Returned(weakref.ref[Invocation]):
    step: "FunctionStep"


# The steps whose functions have returned. They are ended at the next call or with their run, and not by a finaliser:
# that would swallow an exception which a signal handler of the program's raised inside it.
_returned: deque[_Returned] = deque()
# The program's frameworks whose versions are not supported, by name. Functions' steps stand in for theirs.
unfollowed: dict[str, str] = {}


class CallersStep(Scope):
    """A step that lasts as long as its calls do."""

    def call_ended(self, end_ns: int) -> None:
        raise NotImplementedError


class FunctionStep(CallersStep):
    def __init__(self, actor: Actor, place: Scope | Recording, trace: TraceState | None) -> None:
        super().__init__("step", actor.name, place, {keys.STEP_ROLE: "function", **_source(actor.frame)}, trace=trace)
        unseen = [
            f"the steps, tools and state of {name} {at}, which is not supported" for name, at in unfollowed.items()
        ]
        self.set({keys.UNSEEN: unseen or None})
        self._place, self._given_trace = place, trace
        self._input: dict[str, Any] = {}
        self._running: _Returned | None = None
        self._open_calls, self._last_ns = 0, 0
        leftovers_of(self.parent or place)[self] = self._end

    @classmethod
    def of(cls, actor: Actor, place: Scope | Recording, trace: TraceState | None) -> "FunctionStep":
        """The step for one more call from this frame. Each call at a module's top level is a step of its own."""
        end_returned_steps()
        if actor.frame.f_code.co_name == "<module>":
            step = cls(actor, place, trace)
        else:
            invocation = Invocation.of(actor.frame)
            step = invocation.step = cls._next(invocation, actor, place, trace)
        step._open_calls += 1
        return step

    @classmethod
    def _next(
        cls, invocation: Invocation, actor: Actor, place: Scope | Recording, trace: TraceState | None
    ) -> "FunctionStep":
        earlier: FunctionStep | None = invocation.step
        if earlier and earlier.writable and earlier._place is place and earlier._given_trace is trace:
            return earlier
        step = cls(actor, place, trace)
        step._running = _Returned(invocation, _returned.append)
        step._running.step = step
        if earlier:
            # The function works through many inputs, so its arguments are no one step's input.
            earlier._input, earlier._running = {}, None
            earlier._end_if_done()
        elif given := arguments_of(actor.frame):
            step._input = payload_attributes(keys.INPUT, given)
        return step

    def call_ended(self, end_ns: int) -> None:
        self._open_calls, self._last_ns = self._open_calls - 1, max(self._last_ns, end_ns)
        self._end_if_done()

    def _is_running(self) -> bool:
        return self._running is not None and self._running() is not None

    def _end_if_done(self) -> None:
        if not self._open_calls and not self._is_running():
            self._end()

    def _end(self) -> None:
        parent = self.parent
        leftovers_of(parent or self._place).pop(self, None)
        # A task that ends first was opened inside the function, whose arguments are then those of every task.
        if not (parent and parent.kind == "task" and self._is_running()):
            self.set(self._input)
        self._running = None
        self.end(None, None if self._open_calls else self._last_ns)


def _source(frame: FrameType) -> dict[str, Any]:
    """The function's first line. For a library's agent, the user's line that runs it."""
    code = frame.f_code
    if not is_users(code.co_filename) and (source := user_source()):
        return source
    return source_of_frame(frame) | ({} if code.co_name == "<module>" else {keys.LINE: code.co_firstlineno})


def end_returned_steps() -> None:
    # Another thread may take the last one first.
    with suppressed(IndexError):
        while _returned:
            _returned.pop().step._end_if_done()


def leftovers_of(place: Scope | Recording) -> dict[object, Callable[[], object]]:
    """Where to put what must be ended no later than this place."""
    if isinstance(place, Scope) and place.writable:
        return place.leftovers
    return (place.recording if isinstance(place, Scope) else place).recorder.unfinished
