"""The two-sided sign-flip permutation test on the sum of paired differences."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

# Averaging repeats leaves rounding dust where two scores are equal.
TIE = 1e-12
_MAX_DENOMINATOR = 10_000
_MAX_STEPS = 2_000_000
_TASKS_PER_STEP = 2_000  # Counts grow a bit per task; at this length, adding two costs about another step.
_MAX_ROUNDED_TASKS = 200
_ROUNDED_LEVELS = 100


@dataclass(frozen=True)
class SignFlip:
    better: int
    worse: int
    p_value: float
    exact: bool = True
    """False when the differences were too many or too finely graded to count every sign pattern."""


def sign_flip(differences: Sequence[float]) -> SignFlip:
    """The share of all sign patterns whose sum is at least as far from zero as the observed one.

    Where that cannot be counted quickly, up to 200 differences are rounded to hundredths of the largest and counted,
    and more use the normal approximation.
    """
    if not all(math.isfinite(difference) for difference in differences):
        raise ValueError("differences must be finite")
    changed = [difference for difference in differences if abs(difference) > TIE]
    better = sum(difference > 0 for difference in changed)
    worse = len(changed) - better
    whole = _as_integers(changed)
    if whole is not None and _steps(whole) <= _MAX_STEPS:
        return SignFlip(better, worse, _count(whole))
    if len(changed) <= _MAX_ROUNDED_TASKS:
        unit = max(map(abs, changed)) / _ROUNDED_LEVELS
        p_value = _count([int(math.copysign(max(1, round(abs(value) / unit)), value)) for value in changed])
    else:
        p_value = math.erfc(abs(math.fsum(changed)) / math.hypot(*changed) / math.sqrt(2))
    return SignFlip(better, worse, p_value, exact=False)


def _as_integers(values: Sequence[float]) -> list[int] | None:
    """The smallest whole numbers in the same proportions, or None if a value is no simple fraction."""
    fractions = {}
    for value in set(values):
        fractions[value] = Fraction(value).limit_denominator(_MAX_DENOMINATOR)
        if not math.isclose(fractions[value], value, rel_tol=TIE, abs_tol=TIE):
            return None
    scale = math.lcm(*(fraction.denominator for fraction in fractions.values()))
    scaled = {value: int(fraction * scale) for value, fraction in fractions.items()}
    common = math.gcd(*scaled.values())
    return [scaled[value] // common for value in values]


def _smaller_side(values: Sequence[int]) -> int:
    return (sum(map(abs, values)) - abs(sum(values))) // 2


def _steps(values: Sequence[int]) -> int:
    return _smaller_side(values) * len(set(map(abs, values))) * (1 + len(values) // _TASKS_PER_STEP)


def _count(values: Sequence[int]) -> float:
    """Twice the share of subsets whose sizes sum to no more than the smaller side's.

    Subsets with sum k number c[k], the coefficients of P = product of (1 + x^w)^m over each size w held by m tasks.
    Differentiating gives k c[k] = sum of m w s_w[k], where s_w = P x^w / (1 + x^w), so s_w[k] = c[k-w] - s_w[k-w].
    That costs one step per distinct size rather than one per task.
    """
    limit = _smaller_side(values)
    sizes = [
        (size * tasks, deque([0] * (size - 1) + [1]))
        for size, tasks in Counter(map(abs, values)).items()
        if size <= limit
    ]
    tail = 1
    for total in range(1, limit + 1):
        subsets = sum(weight * upcoming[0] for weight, upcoming in sizes) // total
        for _, upcoming in sizes:
            upcoming.append(subsets - upcoming.popleft())
        tail += subsets
    return min(1.0, 2 * tail / (1 << len(values)))
