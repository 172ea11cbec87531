"""Which trace a model call joins when no framework, task or mark says.

Calls in one thread, pool job, asyncio task or web request form a strand, which is one trace. It ends when a loop over
independent inputs comes round: the first call's line is reached again, after other work, with a prompt that holds
nothing of it. Work that a strand hands to a pool or to other tasks is part of it, and so are the branches that
its code is about to join. A framework's run starts a strand, unless it is given an earlier one's reply or request,
or the function that starts it has that reply at hand.
A tool call's id brings its tool, and whatever gets the result, into the strand that asked.
"""

import functools
import os
import re
import threading
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from types import FrameType
from typing import cast
from weakref import WeakKeyDictionary, ref

from handoff_trace.model.payloads import texts
from handoff_trace.record.callers.actors import arguments_of
from handoff_trace.record.callers.conversations import END_CHARS, Chat, Site
from handoff_trace.record.callers.joining import joiner_of
from handoff_trace.record.callers.stack import Invocation, WebRequest, all_frames, owners_of, user_frames, users_among
from handoff_trace.record.ids import new_trace_id
from handoff_trace.record.intervention import Intervention
from handoff_trace.record.recording import Recording, TraceState
from handoff_trace.record.snapshot import snapshot

_KEPT_REPLIES, _KEPT_OUTPUTS = 32, 8
_KEPT_STRANDS = 64
# So much of the last reply is kept, and a stretch of it this long is no stock phrase.
_KEPT_CHARS, _STRETCH = 8192, 64
# So much of an output counts as a quotation.
_QUOTED = 20
_BREAK = re.compile(r'[\n"]|(?<=[.!?]) ')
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
    # What runs the code that will join its branch with others.
    joiner: object = None
    # The id of the tool call whose result is its last message.
    answers: object = None


@dataclass(frozen=True, slots=True)
class Given:
    """The input of an agent's, a chain's or a graph's run."""

    # Those of the run's step, or of the steps inside it.
    names: Sequence[str]
    text: str
    # Without a conversation's history, which holds the replies of every turn before this one.
    latest: str
    has_history: bool
    # Whether it may go on from a run of the same name. An agent that is run again is in its next turn.
    may_repeat: bool
    # The id of the tool call whose result ends its conversation.
    answers: object = None

    def is_new_to(self, strand: "Strand") -> bool:
        return strand.trace.steps.keys().isdisjoint(self.names)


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
    # The two ends of many replies, and the texts of the latest few, each with the names of the run that gave it.
    replies: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_KEPT_REPLIES))
    outputs: deque[tuple[Sequence[str], str]] = field(default_factory=lambda: deque(maxlen=_KEPT_OUTPUTS))
    # What ran its latest work.
    owner: "ref[object] | None" = None
    # The function call, or the script, whose own line started its latest run.
    starter: "ref[object] | None" = None

    def note_reply(self, text: str) -> None:
        text = text.strip()
        if len(text) >= END_CHARS and text[:END_CHARS] not in self.prompt:
            self.replies.append((text[:END_CHARS], text[-END_CHARS:]))

    def note_output(self, said: Sequence[str], names: Sequence[str] = ()) -> None:
        """The texts of a call's reply, or of the output of the run with these names."""
        for text in said:
            self.note_reply(text)
        if output := "\n".join(said).strip():
            self.outputs.append((names, output[:_KEPT_CHARS] + output[_KEPT_CHARS:][-_QUOTED:]))

    def feeds(self, given: Given) -> bool:
        """Whether a run's input quotes another's output: its start, or the end of a sentence, line or field of it."""
        others = [each for each in list(self.outputs) if given.may_repeat or each[0] != given.names]
        text = given.text if others and given.is_new_to(self) else given.latest
        for names, output in reversed(others):
            if any(each in text and each not in self.prompt for each in _quotations(output)):
                # A plan outlasts the outputs of its steps.
                self.outputs.append((names, output))
                return True
        return False

    def was_at_hand(self, given: Given, starter: FrameType) -> bool:
        """Whether the function that starts a run had its output: it started that run too, or has it as an argument."""
        if self.starter and self.starter() is Invocation.of(starter):
            return True
        arguments = "\n".join(texts(snapshot(arguments_of(starter))))
        return self.feeds(replace(given, text=arguments, latest=arguments))

    def comes_round(self, asking: Asking) -> bool:
        """Whether this call begins on another input. One that does not is counted as part of the strand."""
        site, prompt = asking.site, asking.prompt
        if site == self.site and self._is_another_users(asking):
            return True
        goes_on = (asking.joiner and self.awaits_join) or self.prompt in prompt or self.is_quoted(prompt)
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
        reply = next((text for _, text in reversed(list(self.outputs)) if len(text) > _STRETCH), "")
        stretches = (reply[at : at + _STRETCH] for at in range(0, len(reply) - _STRETCH, _STRETCH // 2))
        return any(each in prompt and each not in self.prompt for each in stretches)

    def is_quoted(self, prompt: str) -> bool:
        return any(end in prompt for ends in list(self.replies) for end in ends)

    def is_quoted_whole(self, prompt: str) -> bool:
        return any(start in prompt and end in prompt for start, end in list(self.replies))


@functools.lru_cache(maxsize=_KEPT_STRANDS)
def _quotations(output: str) -> list[str]:
    parts = [part.strip(" .,*") for part in _BREAK.split(output)]
    ends = [output[:_QUOTED], *(end for part in parts for end in (part[:_QUOTED], part[-_QUOTED:]))]
    return [end for end in ends if len(end) == _QUOTED]


def _is_same_request(earlier: str, later: str) -> bool:
    """Whether the later input holds most of the earlier. Their starts may be one template's."""
    return len(earlier := earlier.strip()) >= END_CHARS and earlier[-max(len(earlier) * 2 // 3, END_CHARS) :] in later


class Strands:
    """Those of one run. Called, it gives the trace of the present thread's or task's."""

    def __init__(self, shared: TraceState, intervention: Intervention | None) -> None:
        self._intervention = intervention
        # The first strand goes on from the marked steps before it.
        self._unused = [shared] if shared.spans else []
        self._by_owner: WeakKeyDictionary[object, Strand] = WeakKeyDictionary()
        self._by_task: dict[str, Strand] = {}
        self._recent: deque[Strand] = deque(maxlen=_KEPT_STRANDS)

    @classmethod
    def of(cls, recording: Recording) -> "Strands":
        shared = recording.shared_trace()
        known, pid = recording.strands, os.getpid()
        # Several threads may make their first calls at once. A forked child starts with none of its parent's traces.
        strands = known.get(pid) or known.setdefault(
            pid, cls(TraceState() if known else shared, recording.intervention)
        )
        return cast(Strands, strands)

    def __call__(self, tool_call: object) -> TraceState | None:
        own = self.owned_by(owners_of(user_frames()))
        strand = own if own and own.site else self._asked_for(tool_call)
        return strand.trace if strand and not strand.trace.is_full else None

    def choose(self, owners: Sequence[object], asking: Asking) -> Strand:
        """`owners` run the call's function and the code that asked for it."""
        joiner = asking.joiner
        strand = self._by_task.get(task) if (task := asking.task) else None
        strand = strand or self._continued([*owners, joiner] if joiner else owners, asking)
        if strand is None or strand.trace.is_full:
            begun = self._begun(self._unused.pop() if self._unused else TraceState(), asking.site, asking.prompt)
            strand = self._for_all_branches(joiner, begun) if joiner and not (task or asking.is_turn) else begun
        if task:
            strand.task, self._by_task[task] = task, strand
        if asking.site == strand.site:
            strand.latest = replace(asking, joiner=None)
        strand.awaits_join = bool(joiner)
        return self._given_to(owners, strand)

    def for_run(
        self, given: Given, methods: Collection[str], *, is_turn: bool, is_batch: bool, own_id: int = 0
    ) -> Strand:
        """That of a framework's run: the one it goes on from, that of the branches it is in or joins, or a new one.

        `own_id` is the id that the framework gave the run's trace, which a new one keeps.
        """
        fresh = TraceState(own_id or new_trace_id())
        every = all_frames()[1:]
        users = users_among(every)
        owners = owners_of(users) or [threading.current_thread()]
        if is_turn:
            strand = self._begun(fresh, (), "")
            strand.owner = ref(owners[0])
            return strand
        # Each task is graded on a trace of its own.
        is_task = self._intervention and self._intervention.task_of(given.text)
        joiner = None if is_task else joiner_of(every, methods, is_batch=is_batch)
        own = self.owned_by([*owners, joiner] if joiner else owners)
        starter = users[0].frame if users and not (is_task or is_batch or given.has_history) else None
        found = self._before(given, own, owners[0], starter)
        if joiner:
            shared = self._for_all_branches(joiner, found or Strand(fresh, (), ""))
            found = found or shared
        elif own and own.awaits_join and not is_task:
            own.awaits_join, found = False, found or own
        # If the run is part of a loop of plain calls, that still comes round.
        strand = found or self._begun(fresh, own.site if own else (), given.text)
        strand.moved_on, strand.starter = True, ref(Invocation.of(starter)) if starter else None
        return strand if is_batch else self._given_to(owners, strand)

    def _before(self, given: Given, own: Strand | None, owner: object, starter: FrameType | None) -> Strand | None:
        """The strand whose tool's result or output the run is given. Or else one of other agents, if it had the same
        request or the run may have been meant to get its output."""
        earlier = (each for each in reversed(list(self._recent)) if each.owner and each.owner() is owner)
        known = [each for each in (own, *islice(earlier, _JOINED_STRANDS), self._quoted_whole(given.latest)) if each]
        found = self._asked_for(given.answers) or next((each for each in known if each.feeds(given)), None)
        if not found and own and given.is_new_to(own):
            is_next = starter and own.was_at_hand(given, starter)
            found = own if is_next or _is_same_request(own.prompt, given.text) else None
        return found if found and not found.trace.is_full else None

    def joins_others(self, strand: Strand, prompt: str) -> bool:
        """Whether the prompt holds the last reply of another strand, as after a loop of several steps for each item."""
        others = (each for each in list(self._recent)[-_JOINED_STRANDS:] if each.trace is not strand.trace)
        # A reply's id comes after its text.
        last = (ends for each in others for ends in list(each.replies)[-2:])
        return any(ends not in strand.replies and all(end in prompt for end in ends) for ends in last)

    def _given_to(self, owners: Sequence[object], strand: Strand) -> Strand:
        self._by_owner[owners[0]], strand.owner = strand, ref(owners[0])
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

    def _asked_for(self, tool_call: object) -> Strand | None:
        """An agent's loop may run each tool and each call on a task of its own. Some servers give every call one id."""
        waiting = (
            [each for each in list(self._recent) if tool_call in each.trace.tool_calls.copy()] if tool_call else []
        )
        return waiting[0] if len(waiting) == 1 else None

    def with_trace(self, trace: TraceState) -> Strand | None:
        known = (*reversed(list(self._recent)), self.owned_by(owners_of(user_frames())))
        return next((each for each in known if each and each.trace is trace), None)

    def owned_by(self, owners: Sequence[object]) -> Strand | None:
        return next(filter(None, map(self._by_owner.get, owners)), None)

    def _continued(self, owners: Sequence[object], asking: Asking) -> Strand | None:
        """A new turn holds the replies before it, and on a new thread or task it starts a trace all the same."""
        strand = self.owned_by(owners) or self._asked_for(asking.answers)
        if strand and asking.answers in strand.trace.tool_calls.copy():
            return strand
        strand = strand or (None if asking.is_turn else self._quoted_whole(asking.prompt))
        return None if strand is None or (asking.task and strand.task) or strand.comes_round(asking) else strand
