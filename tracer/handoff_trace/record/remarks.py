"""What a program can say about the span that it is in: a score, or that a finding is known."""

from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Scope, current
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
    """Grade one field, from 0 to 1 or as a bool. Inside a step it grades the step; otherwise, the task."""
    if isinstance(scope := current(), Scope):
        scope.add_event(keys.SCORE_EVENT, Score(name, value, answer, explanation, flags).attributes())


@guarded
def accept(kind: str | None = None, *, key: str | None = None, reason: str = "") -> None:
    """Accept findings of this kind and key: they stay visible, as notes.

    It covers the findings that touch the current step; outside a step, the whole task or run.
    """
    if isinstance(scope := current(), Scope):
        scope.add_event(keys.ACCEPT_EVENT, {keys.ACCEPT_KIND: kind, keys.KEY: key, keys.ACCEPT_REASON: reason})
