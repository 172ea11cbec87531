"""Which trace a model call joins when no framework, task or mark says.

Calls in one thread, pool job, asyncio task or web request form a strand, which is one trace. It ends when a loop over
independent inputs comes round: the first call's line is reached again, after other work, with a prompt that holds
nothing of it. Work that a strand hands to a pool or to other tasks is part of it, and so are the branches that
its code is about to join.
"""

import os
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from handoff_trace.record.callers.conversations import END_CHARS, Chat, Site
from handoff_trace.record.callers.joining import joiner_of
from handoff_trace.record.callers.stack import WebRequest, all_frames, owners_of, user_frames, users_among
from handoff_trace.record.intervention import Intervention
from handoff_trace.record.recording import Recording, TraceState

_KEPT_REPLIES = 32
_KEPT_STRANDS = 64
# So much of the last reply is kept, and a stretch of it this long is no stock phrase.
_KEPT_CHARS, _STRETCH = 8192, 64
# So many of the latest strands are asked whether a prompt holds their last reply.
_JOINED_STRANDS = 8
APART = "whether all the work that a step joined reached it, since that is in several traces. Put it in one `task`"


@dataclass(frozen=True, slots=True)
class Asking:
    """What is known of a call when its trace is chosen."""

    site: Site
    prompt: str
    # The task whose input it holds.
    task: str | None = None
    chat: Chat | None = None
    # Whether it names its chat or carries an earlier call of it.
    is_turn: bool = False
    instructions: str = ""
    last_message: str = ""
    is_branch: bool = False


@dataclass(slots=True, eq=False)
class Strand:
    trace: TraceState
    site: Site
    prompt: str
    task: str | None = None
    moved_on: bool = False
    # Its latest work was a branch, which the code that handed that out has yet to join.
    awaits_join: bool = False
    # The latest call from `site`.
    latest: Asking | None = None
    replies: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_KEPT_REPLIES))
    last_reply: str = ""

    def note_reply(self, text: str) -> None:
        text = text.strip()
        if len(text) > _STRETCH:
            self.last_reply = text[:_KEPT_CHARS]
        if len(text) >= END_CHARS and text[:END_CHARS] not in self.prompt:
            self.replies.append((text[:END_CHARS], text[-END_CHARS:]))

    def comes_round(self, asking: Asking) -> bool:
        """Whether this call begins on another input. One that does not is counted as part of the strand."""
        site, prompt = asking.site, asking.prompt
        if site == self.site and self._is_another_users(asking):
            return True
        goes_on = (asking.is_branch and self.awaits_join) or self.prompt in prompt or self.is_quoted(prompt)
        if site == self.site and not goes_on:
            # A loop of single calls may be the first half of a map and reduce.
            return self.moved_on and not self._feeds_on_a_reply(prompt)
        self.moved_on = self.moved_on or site != self.site or prompt != self.prompt
        return False

    def _is_another_users(self, asking: Asking) -> bool:
        """One loop may serve several users. Several agents in a loop have other instructions, or answer each other."""
        if not (asking.is_turn and self.latest) or asking.chat is self.latest.chat:
            return False
        return asking.instructions == self.latest.instructions and not self.is_quoted(asking.last_message)

    def _feeds_on_a_reply(self, prompt: str) -> bool:
        """Whether the prompt has a stretch from inside the last reply, such as a field of its JSON."""
        reply = self.last_reply
        stretches = (reply[at : at + _STRETCH] for at in range(0, len(reply) - _STRETCH, _STRETCH // 2))
        return any(each in prompt and each not in self.prompt for each in stretches)

    def is_quoted(self, prompt: str) -> bool:
        return any(end in prompt for ends in list(self.replies) for end in ends)

    def is_quoted_whole(self, prompt: str) -> bool:
        return any(start in prompt and end in prompt for start, end in list(self.replies))


def is_same_request(earlier: str, later: str) -> bool:
    """Whether the later input holds the end of the earlier. Their starts may be one template's."""
    return len(end := earlier.strip()[-3 * END_CHARS :]) >= END_CHARS and end in later


class Strands:
    """Those of one run. Called, it gives the trace of the present thread's or task's."""

    def __init__(self, shared: TraceState, intervention: Intervention | None) -> None:
        self._intervention = intervention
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
            strands = recording.strand_trace = cls(shared, recording.intervention)
        elif strands._pid != os.getpid():
            strands = recording.strand_trace = cls(TraceState(), recording.intervention)
        return strands

    def __call__(self) -> TraceState | None:
        strand = self.owned_by(owners_of(user_frames()))
        return strand.trace if strand and not strand.trace.is_full else None

    def choose(self, owners: Sequence[object], asking: Asking, joiner: object) -> Strand:
        """`owners` run the call's function and the code that asked for it."""
        strand = self._by_task.get(task) if (task := asking.task) else None
        strand = strand or self._continued([*owners, joiner] if joiner else owners, asking)
        if strand is None or strand.trace.is_full:
            begun = self._begun(self._unused.pop() if self._unused else TraceState(), asking.site, asking.prompt)
            strand = self._for_all_branches(joiner, begun) if joiner and not (task or asking.is_turn) else begun
        if task:
            strand.task, self._by_task[task] = task, strand
        if asking.site == strand.site:
            strand.latest = asking
        strand.awaits_join = asking.is_branch
        return self._given_to(owners, strand)

    def for_input(self, name: str, text: str, methods: Collection[str]) -> Strand:
        """The strand of a chain that the user invokes: one that it joins or goes on from, or else a new one."""
        owners = owners_of(user_frames())
        own = self.owned_by(owners)
        is_sequel = own and (own.is_quoted(text) or (name not in own.trace.steps and is_same_request(own.prompt, text)))
        found = own if is_sequel else self._quoted_whole(text)
        found = found if found and not found.trace.is_full else None
        strand = self.of_run(text, found, methods) or self._begun(TraceState(), (), text)
        return self._given_to(owners, strand) if owners else strand

    def joins_others(self, strand: Strand, prompt: str) -> bool:
        """Whether the prompt holds the last reply of another strand, as after a loop of several steps for each item."""
        others = (each for each in list(self._recent)[-_JOINED_STRANDS:] if each.trace is not strand.trace)
        # A reply's id comes after its text.
        last = (ends for each in others for ends in list(each.replies)[-2:])
        return any(ends not in strand.replies and all(end in prompt for end in ends) for ends in last)

    def of_run(
        self, text: str, found: Strand | None, methods: Collection[str] = (), *, is_batch: bool = False
    ) -> Strand | None:
        """That of a framework's run: the one `found` by its input, or that of the branches which it is in or joins."""
        if self._intervention and self._intervention.task_of(text):
            # Each task is graded on a trace of its own.
            return found
        every = all_frames()[1:]
        if joiner := joiner_of(every, methods, is_batch=is_batch):
            shared = self._for_all_branches(joiner, found or Strand(TraceState(), (), ""))
            return found or shared
        if (own := self.owned_by(owners_of(users_among(every)))) and own.awaits_join:
            own.awaits_join, own.moved_on = False, True
            return found or own
        return found

    def _given_to(self, owners: Sequence[object], strand: Strand) -> Strand:
        self._by_owner[owners[0]] = strand
        if isinstance(owners[-1], WebRequest):
            self._by_owner.setdefault(owners[-1], strand)
        return strand

    def _for_all_branches(self, joiner: object, begun: Strand) -> Strand:
        """Branches on several threads may begin at once, and the first one's strand is then theirs."""
        if (earlier := self._by_owner.get(joiner)) and (not earlier.awaits_join or earlier.trace.is_full):
            self._by_owner.pop(joiner, None)
        begun.awaits_join = True
        return self._by_owner.setdefault(joiner, begun)

    def _begun(self, trace: TraceState, site: Site, prompt: str) -> Strand:
        self._recent.append(strand := Strand(trace, site, prompt))
        return strand

    def _quoted_whole(self, prompt: str) -> Strand | None:
        """Work that was handed to another thread shows itself by holding a whole reply, of one strand only."""
        quoted = [each for each in list(self._recent) if each.is_quoted_whole(prompt)]
        return quoted[0] if len(quoted) == 1 else None

    def owned_by(self, owners: Sequence[object]) -> Strand | None:
        return next(filter(None, map(self._by_owner.get, owners)), None)

    def _continued(self, owners: Sequence[object], asking: Asking) -> Strand | None:
        """A new turn holds the replies before it, and on a new thread or task it starts a trace all the same."""
        strand = self.owned_by(owners) or (None if asking.is_turn else self._quoted_whole(asking.prompt))
        return None if strand is None or (asking.task and strand.task) or strand.comes_round(asking) else strand
