"""Confidence intervals that treat the task as the unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from handoff_trace.results.statistics.permutation import TIE, sign_flip

# The spread between a few tasks is often low by luck, so it is pooled with this many tasks at the worst case.
_CAUTIOUS_TASKS = 2


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


def critical_value(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level is a share such as 0.95, not {level}")
    return NormalDist().inv_cdf((1 + level) / 2)


def accuracy_interval(correct: Sequence[float], totals: Sequence[float], level: float = 0.95) -> Interval:
    """For the share of fields right, from each task's fields right and fields graded.

    Wilson's interval on an effective sample size, which lies between the number of tasks (a task's fields are right
    or wrong together) and the number of fields (they are independent).
    """
    z = critical_value(level)
    pairs = list(zip(correct, totals, strict=True))
    if not all(0 <= right <= total + TIE for right, total in pairs):
        raise ValueError("each task's correct count must lie between 0 and its total")
    graded = [(right, total) for right, total in pairs if total]
    if not graded:
        return Interval(0.0, 1.0)
    share = min(1.0, math.fsum(correct) / math.fsum(totals))
    size = _effective_size(graded, share)
    centre = (share * size + z * z / 2) / (size + z * z)
    half = z * math.sqrt(share * (1 - share) * size + z * z / 4) / (size + z * z)
    return Interval(max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half)))


def _effective_size(graded: Sequence[tuple[float, float]], share: float) -> float:
    fields = math.fsum(total for _, total in graded)
    fewest = fields**2 / math.fsum(total**2 for _, total in graded)
    spread = share * (1 - share)
    if spread < TIE:
        return fewest
    squares = math.fsum((right - share * total) ** 2 for right, total in graded) / fields**2
    variance = (len(graded) * squares + _CAUTIOUS_TASKS * spread / fewest) / (len(graded) - 1 + _CAUTIOUS_TASKS)
    return max(fewest, min(fields, spread / variance))


def difference_interval(differences: Sequence[float], level: float = 0.95) -> Interval:
    """For the mean of per-task differences in the share of fields right, each from -1 to 1."""
    z = critical_value(level)
    if not all(abs(difference) <= 1 + TIE for difference in differences):
        raise ValueError("differences are shares of a task's fields, from -1 to 1")
    if not differences:
        return Interval(-1.0, 1.0)
    mean = fmean(differences)
    interval = padded_interval(mean, fmean(difference**2 for difference in differences), len(differences), z)
    # At zero there is a permutation test, and it overrules the approximation so that the two never disagree.
    if sign_flip(differences).p_value > 1 - level:
        return Interval(min(interval.low, 0.0), max(interval.high, 0.0))
    if mean > 0:
        return Interval(max(interval.low, 0.0), interval.high)
    return Interval(interval.low, min(interval.high, 0.0))


def padded_interval(mean: float, mean_square: float, tasks: int, z: float) -> Interval:
    """A normal interval after adding z²/2 imagined tasks at each of -1 and 1, as Agresti and Coull do for a share.

    They stand for the rare task that changes wholly, which a small sample may have missed.
    """
    size = tasks + z * z
    centre = mean * tasks / size
    half = z * math.sqrt(((mean_square * tasks + z * z) / size - centre**2) / size)
    return Interval(max(-1.0, min(mean, centre - half)), min(1.0, max(mean, centre + half)))
