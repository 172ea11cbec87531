"""Runs that the program chains by hand share a trace, so that what passes between them is followed:

    plan = planner.run_sync(request)
    writer.run_sync(plan.output[:60])

A run is the sequel of an earlier one in its thread or task when it is another agent's, and its input quotes the start
or the end of that one's output. So is an agent's first run in the trace, if it is asked about the same request.
"""

import threading
from collections import deque
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from handoff_trace.model.payloads import is_conversation, texts
from handoff_trace.record.callers.stack import current_task
from handoff_trace.record.callers.strands import APART, Strand, Strands, is_same_request
from handoff_trace.record.recording import Recording
from handoff_trace.record.scope import Scope, recording_of
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

# A quotation is this long, or all of a text that is at least _SHORTEST.
_QUOTED, _SHORTEST = 20, 12
_REMEMBERED = 16


@dataclass
class Episode:
    """One run that is in no other span."""

    scope: Scope
    # The input of the trace's first run. An output that repeats it proves nothing by being quoted.
    request: str
    task: Any
    quotations: set[str] = field(default_factory=set)

    def gave(self, output: object) -> None:
        whole = [text.strip() for text in _texts(output)]
        ends = {end for text in whole if len(text) >= _SHORTEST for end in (text[:_QUOTED], text[-_QUOTED:])}
        self.quotations = {end for end in ends if end not in self.request}


class _Thread(threading.local):
    def __init__(self) -> None:
        self.episodes: deque[Episode] = deque(maxlen=_REMEMBERED)


_thread = _Thread()
_latest: ContextVar[Episode | None] = ContextVar("handoff_trace.episode", default=None)


def start_episode(
    name: str, place: Scope | Recording, attributes: Mapping[str, Any], input: object, *, may_follow: bool
) -> Episode:
    """Start a step that is in no other span, in its prequel's trace or else in a new one."""
    request = "\n".join(_texts(input))
    recording = recording_of(place)
    earlier = _prequels(recording, name, request) if may_follow else []
    before = next(iter(earlier), None)
    found = Strand(before.scope.trace, (), request) if before else None
    strand = Strands.of(recording).of_run(request, found) if may_follow else None
    scope = Scope("step", name, place, attributes, trace=strand.trace if strand else None)
    if any(each.scope.trace is not scope.trace for each in earlier) and not is_conversation(snapshot(input)):
        scope.set({keys.UNSEEN: [APART]})
    episode = Episode(scope, before.request if before else request, current_task())
    _latest.set(episode)
    _thread.episodes.append(episode)
    return episode


def _texts(value: object) -> list[str]:
    return [] if value is UNRECORDED else texts(snapshot(value))


def _prequels(recording: Recording, name: str, request: str) -> list[Episode]:
    """The latest first. Another run whose output says the same as that one's is not quoted too."""
    # `run_sync` and `gather` run in tasks of their own, whose context ends with them.
    own = [each for each in reversed(_thread.episodes) if each.task in (None, current_task()) or each.task.done()]
    known = [each for each in (_latest.get(), *own) if each and each.scope.recording is recording]
    known = [each for each in known if each.scope.name != name and not each.scope.trace.is_full]
    quoted = [each for each in known if any(quotation in request for quotation in each.quotations)]
    if quoted:
        own_words = (each for each in quoted if any(end in request for end in each.quotations - quoted[0].quotations))
        return [quoted[0], *own_words]
    return [each for each in known[:1] if name not in each.scope.trace.steps and is_same_request(each.request, request)]
