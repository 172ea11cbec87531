"""Which trace a model call joins when no framework, task or mark says.

Calls in one thread or asyncio task form a strand, which is one trace. A strand ends when a loop over independent inputs
comes round: the first call's line is reached again, after other work, with a prompt that holds nothing of the strand.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")
# The user's files and lines that led to a call.
Site = tuple[tuple[str, int], ...]

# A text is known by this much of each end, and a shorter reply could be in any prompt.
_END_CHARS = 24
_KEPT_REPLIES = 32
_KEPT_STRANDS = 64


@dataclass(slots=True, eq=False)
class Strand(Generic[T]):
    trace: T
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
        goes_on = self.prompt in prompt or any(end in prompt for ends in self.replies for end in ends)
        if site == self.site and not goes_on:
            # A loop of single calls may be the first half of a map and reduce.
            return self.moved_on
        self.moved_on = self.moved_on or site != self.site or prompt != self.prompt
        return False

    def is_quoted_whole(self, prompt: str) -> bool:
        return any(start in prompt and end in prompt for start, end in list(self.replies))


class Strands(Generic[T]):
    def __init__(self, new_trace: Callable[[], T], is_full: Callable[[T], bool]) -> None:
        self._new_trace, self._is_full = new_trace, is_full
        self.by_owner: WeakKeyDictionary[object, Strand[T]] = WeakKeyDictionary()
        self._by_task: dict[str, Strand[T]] = {}
        self._recent: deque[Strand[T]] = deque(maxlen=_KEPT_STRANDS)

    def choose(self, owners: Sequence[object], site: Site, prompt: str, task: str | None) -> Strand[T]:
        """`owners` run the call's function and that function's caller. `task` is the one whose input it holds."""
        strand = self._by_task.get(task) if task else None
        strand = strand or self._continued(owners, site, prompt, task)
        if strand is None or self._is_full(strand.trace):
            strand = Strand(self._new_trace(), site, prompt)
            self._recent.append(strand)
        if task:
            strand.task, self._by_task[task] = task, strand
        self.by_owner[owners[0]] = strand
        return strand

    def _continued(self, owners: Sequence[object], site: Site, prompt: str, task: str | None) -> Strand[T] | None:
        strand = next(filter(None, map(self.by_owner.get, owners)), None)
        if strand is None:
            # Work that was handed to another thread shows itself by holding a whole reply.
            quoted = [each for each in list(self._recent) if each.is_quoted_whole(prompt)]
            strand = quoted[0] if len(quoted) == 1 else None
        return None if strand is None or (task and strand.task) or strand.comes_round(site, prompt) else strand
