"""What a program can say about the span that it is in: a score, or that a finding is known."""

from typing import Any

from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Recording, Scope, current, last_trace, recording_of
from handoff_trace.spans import keys
from handoff_trace.spans.score import Score


@guarded
def score(
    name: str,
    value: float,
    *,
    answer: str | None = None,
    explanation: str | None = None,
    flags: tuple[str, ...] = (),
) -> None:
    """Grade one field, from 0 to 1 or as a bool. Inside a step it grades the step; otherwise, the task.

    Outside any task it grades what ran last, such as the graph that was just invoked.
    """
    if place := current():
        _remark(place, "score", keys.SCORE_EVENT, Score(name, value, answer, explanation, flags).attributes())


@guarded
def accept(kind: str | None = None, *, key: str | None = None, reason: str = "") -> None:
    """Accept findings of this kind and key: they stay visible, as notes.

    Inside a step it covers the findings that touch the step; inside a task, the task's; elsewhere, the run's.
    """
    place = current()
    rule = {keys.ACCEPT_KIND: kind, keys.KEY: key, keys.ACCEPT_REASON: reason}
    if isinstance(place, Scope) and place.kind != "run":
        _remark(place, "accept", keys.ACCEPT_EVENT, rule)
    elif place and rule not in (recording := recording_of(place)).accepted:
        if recording.loose.spans:
            _remark(place, "accept", keys.ACCEPT_EVENT, rule)
            recording.loose.accepted += 1
        recording.accepted.append(rule)
        if isinstance(place, Scope):
            place.add_event(keys.ACCEPT_EVENT, rule)


def _remark(place: Scope | Recording, name: str, event: str, attributes: dict[str, Any]) -> None:
    if isinstance(place, Scope) and place.kind != "run" and place.writable:
        place.add_event(event, attributes)
    else:
        trace = last_trace(recording_of(place)) if event == keys.SCORE_EVENT else None
        scope = Scope("remark", name, place, loose=True, trace=trace)
        scope.add_event(event, attributes)
        scope.end()
