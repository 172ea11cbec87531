"""How many tasks would settle an open result."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist, fmean

from handoff_trace.results.statistics.intervals import critical_value, padded_interval
from handoff_trace.results.statistics.permutation import TIE

_MOST_TASKS = 100_000
_POWER_Z = NormalDist().inv_cdf(0.8)


def tasks_needed(differences: Sequence[float], margin: float = 0.05, level: float = 0.95, arms: int = 1) -> int | None:
    """Tasks in all for about an 80% chance of either verdict, if further tasks behave like these.

    None when there are no tasks to go by, or when 100,000 would not do.
    """
    if not differences:
        return None
    mean = fmean(differences)
    mean_square = fmean(difference**2 for difference in differences)
    deviation = math.sqrt(max(0.0, mean_square - mean**2))
    changed = fmean(abs(difference) > TIE for difference in differences)
    alpha = (1 - level) / arms
    interval_z, test_z = critical_value(level), critical_value(1 - alpha)
    # However large the gains, k changed tasks cannot give a p-value under 2 / 2^k.
    fewest_changed = math.ceil(math.log2(2 / alpha))

    def settles(tasks: int) -> bool:
        bad_luck = _POWER_Z * deviation / math.sqrt(tasks)
        interval = padded_interval(abs(mean), mean_square, tasks, interval_z)
        if interval.high + bad_luck <= margin:
            return True
        enough_changed = tasks * changed - _POWER_Z * math.sqrt(tasks * changed * (1 - changed)) >= fewest_changed
        return enough_changed and abs(mean) - bad_luck >= test_z * math.sqrt(mean_square / tasks)

    candidates = range(len(differences) + 1, _MOST_TASKS + 1)
    first = bisect_left(candidates, True, key=settles)
    return candidates[first] if first < len(candidates) else None
