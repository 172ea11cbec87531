"""The step and the trace of a call that another process made."""

import contextvars
import functools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from handoff_trace.providers.messages import Json, parts_of
from handoff_trace.record.callers.functions import CallersStep
from handoff_trace.record.callers.placing import Caller
from handoff_trace.record.callers.strands import Strands
from handoff_trace.record.process import ProcessRun
from handoff_trace.record.recording import Recording, TraceState
from handoff_trace.record.scope import Scope
from handoff_trace.runtime.proxy import UNWATCHED
from handoff_trace.runtime.proxy.javascript import Frame, acting_frames
from handoff_trace.spans import keys

# Past this many, the oldest step is ended although its function may yet make another call.
_OPEN_STEPS = 256
# So much of each end of a prompt is searched for the replies of each recent call.
_SEARCHED_CHARS = 2**15
# Where no stack tells. It must be the same in every run, for experiments and baselines to find the step again.
_NAMELESS = "program"


class _Step(CallersStep):
    """One invocation of a function, from its first model call to the end of its last."""

    def __init__(self, run: ProcessRun, frame: Frame | None, trace: TraceState | None, start_ns: int) -> None:
        source = {keys.FILE: frame.file, keys.LINE: frame.first or frame.line} if frame else {}
        name = (frame.name or PurePath(frame.file).name) if frame else _NAMELESS
        attributes = {keys.STEP_ROLE: "function", keys.STEP_OUTSIDE_PYTHON: True, **source}
        super().__init__("step", name, run, attributes, (), start_ns, trace=trace)
        self.function = frame and (frame.file, frame.first)
        # The furthest line from which it has called.
        self.line = 0
        self.open_calls, self._last_ns, self._is_over = 0, start_ns, False

    def call_ended(self, end_ns: int) -> None:
        self.open_calls, self._last_ns = self.open_calls - 1, max(self._last_ns, end_ns)
        if self._is_over:
            self.finish()

    def finish(self) -> None:
        self._is_over = True
        if not self.open_calls:
            self.end(None, self._last_ns)


@dataclass(eq=False)
class _Made:
    """A call that has its place."""

    prompt: str
    # The model's latest turn in its prompt.
    last_turn: Json | None
    step: _Step = field(init=False)


@dataclass(slots=True, eq=False)
class Origin:
    """What is known of the code that made a request."""

    # The user's functions, innermost first, where a stack shows them.
    frames: Sequence[Frame] = ()
    # That of the request whose response the code had waited for.
    after: "Origin | None" = None
    made: _Made | None = None
    # The context of the latest model call on the way here, by which an experiment knows the task.
    context: contextvars.Context | None = None


class Steps:
    def __init__(self, run: ProcessRun) -> None:
        self._run = run
        self._open: dict[_Step, None] = {}
        # The calls that have ended, latest first.
        self._ended: deque[_Made] = deque(maxlen=_OPEN_STEPS)

    def caller(self, origin: Origin, start_ns: int, prompt: str, messages: Sequence[Json]) -> Caller:
        self._run.note_unseen(UNWATCHED)
        frames = acting_frames(origin.frames, prompt)
        frame = frames[0] if frames else None
        turns = (message for message in reversed(messages) if message["role"] == "assistant")
        made = origin.made = _Made(prompt, next(turns, None))
        is_answered = bool(made.last_turn and not parts_of(made.last_turn, "tool_call"))
        before = self._before(origin, prompt, is_new_turn=is_answered)
        return Caller(
            {keys.FILE: frame.file, keys.LINE: frame.line} if frame else {},
            tuple((each.file, each.line) for each in frames),
            [made, before] if before else [made],
            step=functools.partial(self._step, before, made, frame, start_ns),
            start_ns=start_ns,
        )

    def _step(
        self,
        before: _Made | None,
        made: _Made,
        frame: Frame | None,
        start_ns: int,
        place: Scope | Recording,
        trace: TraceState | None,
    ) -> _Step:
        if before and before.step.trace is trace and _is_same_invocation(before, made, frame):
            step = before.step
        else:
            step = _Step(self._run, frame, trace, start_ns)
            self._finish(before.step if before else None)
            self._finish(next(iter(self._open)) if len(self._open) >= _OPEN_STEPS else None)
        made.step, self._open[step] = step, None
        step.open_calls, step.line = step.open_calls + 1, max(step.line, frame.line if frame else 0)
        return step

    def note_end(self, origin: Origin) -> None:
        if origin.made:
            self._ended.appendleft(origin.made)

    def close(self) -> None:
        for step in list(self._open):
            self._finish(step)

    def _before(self, origin: Origin, prompt: str, *, is_new_turn: bool) -> _Made | None:
        """The model call from which this one goes on. Where no stack tells, the texts do, or else the clock."""
        after, origin.after = origin.after, None
        while after and not after.made:
            after = after.after
        if after:
            return after.made
        if origin.frames and is_new_turn:
            # A server's next request, say. As in Python, it is a trace of its own in the same conversation.
            return None
        strands = Strands.of(self._run)
        ends = prompt[:_SEARCHED_CHARS] + prompt[_SEARCHED_CHARS:][-_SEARCHED_CHARS:]
        carried_on = (each for each in self._ended if each.prompt != prompt and prompt.startswith(each.prompt))
        quoted = (each for each in self._ended if (strand := strands.owned_by([each])) and strand.is_quoted(ends))
        found = next(carried_on, None) or next(quoted, None)
        return found or (None if origin.frames else next(iter(self._ended), None))

    def _finish(self, step: _Step | None) -> None:
        if step in self._open:
            del self._open[step]
            step.finish()


def _is_same_invocation(before: _Made, made: _Made, frame: Frame | None) -> bool:
    """A function calls from another of its lines, or from a loop that carries its conversation on."""
    step = before.step
    if step.ended or step.function != (frame and (frame.file, frame.first)):
        return False
    is_other_line = bool(frame and frame.first and frame.line > step.line)
    return is_other_line or made.last_turn not in (None, before.last_turn)
