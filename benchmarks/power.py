"""Simulates ablations with a known effect: how often each verdict comes, and how often the intervals hold the truth.

python benchmarks/power.py
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from handoff_trace.results.statistics import accuracy_interval, judge

SIMULATIONS = 2_000
FIELDS = 3
BASELINE = 0.6
# A field is right when a standard normal score is under a threshold. These are the shares of that score's variance.
TASK, FIELD = 0.3, 0.1  # The same in every arm: some tasks and fields are hard.
TASK_IN_ARM, FIELD_IN_ARM = 0.25, 0.15  # The same in every repeat: an arm suits some tasks and fields.
REPEAT = 0.2


@dataclass(frozen=True)
class Scenario:
    tasks: int
    arms: int
    repeats: int
    effect: float
    """Accuracy that the first arm gains. The other arms gain none."""


@dataclass(frozen=True)
class Rates:
    false_matters: float | None
    """Experiments in which any arm without an effect was said to matter."""
    power: float | None
    difference_coverage: float
    accuracy_coverage: float


def _scores(rng: random.Random, difficulty: Sequence[Sequence[float]], accuracy: float, repeats: int) -> list[float]:
    threshold = NormalDist().inv_cdf(accuracy)
    scores = []
    for fields in difficulty:
        fit = rng.gauss(0, math.sqrt(TASK_IN_ARM))
        levels = [field + fit + rng.gauss(0, math.sqrt(FIELD_IN_ARM)) for field in fields]
        right = sum(level + rng.gauss(0, math.sqrt(REPEAT)) < threshold for level in levels for _ in range(repeats))
        scores.append(right / repeats / FIELDS)
    return scores


def simulate(scenario: Scenario, simulations: int = SIMULATIONS, seed: int = 0) -> Rates:
    rng = random.Random(seed)
    effects = [scenario.effect] + [0.0] * (scenario.arms - 1)
    false_matters, found, gain_covered, accuracy_covered = [], [], [], []
    for _ in range(simulations):
        hardness = [rng.gauss(0, math.sqrt(TASK)) for _ in range(scenario.tasks)]
        difficulty = [[task + rng.gauss(0, math.sqrt(FIELD)) for _ in range(FIELDS)] for task in hardness]
        baseline = _scores(rng, difficulty, BASELINE, scenario.repeats)
        arms = [_scores(rng, difficulty, BASELINE + effect, scenario.repeats) for effect in effects]
        verdicts = judge([[new - old for new, old in zip(arm, baseline, strict=True)] for arm in arms])
        without_effect = [verdict for verdict, effect in zip(verdicts, effects, strict=True) if not effect]
        false_matters.append(any(verdict.kind == "matters" for verdict in without_effect))
        first = verdicts[0]
        found.append(first.kind == "matters" and (first.gain or 0) * scenario.effect > 0)
        gain_covered.append(first.interval.low <= scenario.effect <= first.interval.high)
        accuracy = accuracy_interval([score * FIELDS for score in baseline], [FIELDS] * scenario.tasks)
        accuracy_covered.append(accuracy.low <= BASELINE <= accuracy.high)
    return Rates(
        fmean(false_matters) if 0 in effects else None,
        fmean(found) if scenario.effect else None,
        fmean(gain_covered),
        fmean(accuracy_covered),
    )


SCENARIOS = (
    Scenario(tasks=12, arms=5, repeats=1, effect=0),
    Scenario(tasks=60, arms=1, repeats=1, effect=0),
    Scenario(tasks=60, arms=1, repeats=3, effect=0),
    Scenario(tasks=60, arms=5, repeats=1, effect=0),
    Scenario(tasks=60, arms=5, repeats=3, effect=0),
    Scenario(tasks=60, arms=1, repeats=1, effect=0.2),
    Scenario(tasks=60, arms=5, repeats=1, effect=0.2),
    Scenario(tasks=60, arms=5, repeats=3, effect=0.2),
    Scenario(tasks=24, arms=5, repeats=1, effect=0.2),
    Scenario(tasks=60, arms=5, repeats=1, effect=0.1),
)


def main() -> None:
    print("| Tasks | Arms | Repeats | True gain | False *matters* | Power | Gain covered | Accuracy covered |")
    print("| ---: " * 8 + "|")
    for scenario in SCENARIOS:
        rates = simulate(scenario)
        shares = (rates.false_matters, rates.power, rates.difference_coverage, rates.accuracy_coverage)
        cells = [scenario.tasks, scenario.arms, scenario.repeats, f"{scenario.effect * 100:.0f}"]
        cells += ["n/a" if share is None else f"{share:.1%}" for share in shares]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
