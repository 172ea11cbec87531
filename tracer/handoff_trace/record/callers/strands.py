"""Which trace a model call joins when no framework, task or mark says.

Calls in one thread, pool job or asyncio task form a strand, which is one trace. It ends when a loop over independent
inputs comes round: the first call's line is reached again, after other work, with a prompt that holds nothing of it.
"""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from handoff_trace.record.callers.stack import owners_of, user_frames
from handoff_trace.record.recording import Recording, TraceState

# The user's files and lines that led to a call.
Site = tuple[tuple[str, int], ...]

# A text is known by this much of each end, and a shorter reply could be in any prompt.
_END_CHARS = 24
_KEPT_REPLIES = 32
_KEPT_STRANDS = 64


@dataclass(slots=True, eq=False)
class Strand:
    trace: TraceState
    site: Site
    prompt: str
    task: str | None = None
    moved_on: bool = False
    replies: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_KEPT_REPLIES))

    def note_reply(self, text: str) -> None:
        text = text.strip()
        if len(text) >= _END_CHARS and text[:_END_CHARS] not in self.prompt:
            self.replies.append((text[:_END_CHARS], text[-_END_CHARS:]))

    def comes_round(self, site: Site, prompt: str) -> bool:
        """Whether this call begins on another input. One that does not is counted as part of the strand."""
        goes_on = self.prompt in prompt or self.is_quoted(prompt)
        if site == self.site and not goes_on:
            # A loop of single calls may be the first half of a map and reduce.
            return self.moved_on
        self.moved_on = self.moved_on or site != self.site or prompt != self.prompt
        return False

    def is_quoted(self, prompt: str) -> bool:
        return any(end in prompt for ends in list(self.replies) for end in ends)

    def is_quoted_whole(self, prompt: str) -> bool:
        return any(start in prompt and end in prompt for start, end in list(self.replies))


class Strands:
    """Those of one run. Called, it gives the trace of the present thread's or task's."""

    def __init__(self, shared: TraceState) -> None:
        # The first strand goes on from the marked steps before it.
        self._unused = [shared] if shared.spans else []
        self._pid = os.getpid()
        self._by_owner: WeakKeyDictionary[object, Strand] = WeakKeyDictionary()
        self._by_task: dict[str, Strand] = {}
        self._recent: deque[Strand] = deque(maxlen=_KEPT_STRANDS)

    @classmethod
    def of(cls, recording: Recording) -> "Strands":
        shared = recording.shared_trace()
        if not isinstance(strands := recording.strand_trace, Strands):
            strands = recording.strand_trace = cls(shared)
        elif strands._pid != os.getpid():
            strands = recording.strand_trace = cls(TraceState())
        return strands

    def __call__(self) -> TraceState | None:
        strand = self._of(owners_of(user_frames()))
        return strand.trace if strand and not strand.trace.is_full else None

    def choose(self, owners: Sequence[object], site: Site, prompt: str, task: str | None) -> Strand:
        """`owners` run the call's function and that function's caller. `task` is the one whose input it holds."""
        strand = self._by_task.get(task) if task else None
        strand = strand or self._continued(owners, site, prompt, task)
        if strand is None or strand.trace.is_full:
            strand = self._begun(self._unused.pop() if self._unused else TraceState(), site, prompt)
        if task:
            strand.task, self._by_task[task] = task, strand
        self._by_owner[owners[0]] = strand
        return strand

    def for_input(self, text: str) -> Strand:
        """The strand of a chain that the user invokes: the one whose reply its input holds, or else a new one."""
        owners = owners_of(user_frames())
        strand = own if (own := self._of(owners)) and own.is_quoted(text) else self._quoted_whole(text)
        if strand is None or strand.trace.is_full:
            strand = self._begun(TraceState(), (), text)
        if owners:
            self._by_owner[owners[0]] = strand
        return strand

    def _begun(self, trace: TraceState, site: Site, prompt: str) -> Strand:
        self._recent.append(strand := Strand(trace, site, prompt))
        return strand

    def _quoted_whole(self, prompt: str) -> Strand | None:
        """Work that was handed to another thread shows itself by holding a whole reply, of one strand only."""
        quoted = [each for each in list(self._recent) if each.is_quoted_whole(prompt)]
        return quoted[0] if len(quoted) == 1 else None

    def _of(self, owners: Sequence[object]) -> Strand | None:
        return next(filter(None, map(self._by_owner.get, owners)), None)

    def _continued(self, owners: Sequence[object], site: Site, prompt: str, task: str | None) -> Strand | None:
        strand = self._of(owners) or self._quoted_whole(prompt)
        return None if strand is None or (task and strand.task) or strand.comes_round(site, prompt) else strand
