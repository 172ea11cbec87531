"""Whether each arm of an experiment changed accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from handoff_trace.results.statistics.intervals import Interval, difference_interval
from handoff_trace.results.statistics.permutation import sign_flip
from handoff_trace.results.statistics.sample_size import tasks_needed

Kind = Literal["matters", "harmless", "inconclusive"]


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    gain: float | None
    """The mean per-task difference, negative for a fall. None when the arm has no tasks."""
    interval: Interval
    p_value: float
    adjusted_p: float
    """`p_value` with allowance for the other arms."""
    tasks_needed: int | None
    """Tasks in all that would probably settle an inconclusive result."""


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given. They hold however the tests depend on each other."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


def judge(arms: Sequence[Sequence[float]], margin: float = 0.05, level: float = 0.95) -> list[Verdict]:
    """A verdict for each arm, from its per-task differences in the share of fields right.

    An arm is harmless if its whole interval lies within `margin` of zero, even where the change is real. Otherwise it
    matters, for better or worse, if its adjusted p-value is at most `1 - level`.
    """
    p_values = [sign_flip(differences).p_value for differences in arms]
    verdicts = []
    for differences, p_value, adjusted in zip(arms, p_values, holm(p_values), strict=True):
        interval = difference_interval(differences, level)
        kind: Kind
        needed = None
        if differences and -margin <= interval.low and interval.high <= margin:
            kind = "harmless"
        elif adjusted <= 1 - level:
            kind = "matters"
        else:
            kind, needed = "inconclusive", tasks_needed(differences, margin, level, len(arms))
        verdicts.append(Verdict(kind, fmean(differences) if differences else None, interval, p_value, adjusted, needed))
    return verdicts
