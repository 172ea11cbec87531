import math
import random

import pytest

from benchmarks.power import SIMULATIONS, Scenario, simulate
from handoff_trace.results.statistics import holm, judge, tasks_needed


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(
    ("differences", "kind"),
    [
        ([2 / 3] * 20 + [0] * 40, "matters"),
        ([-2 / 3] * 20 + [0] * 40, "matters"),
        ([1 / 3] * 3 + [0] * 9, "inconclusive"),
        ([0] * 72, "inconclusive"),
        ([0] * 73, "harmless"),
        ([1 / 3] * 30 + [0] * 970, "harmless"),
    ],
)
def test_verdicts_follow_the_evidence(differences, kind):
    (verdict,) = judge([differences])
    assert verdict.kind == kind
    assert (verdict.tasks_needed is not None) == (kind == "inconclusive")


def test_a_borderline_arm_does_not_survive_four_others():
    borderline = [1] * 6 + [0] * 6
    assert judge([borderline])[0].kind == "matters"
    among_five = judge([borderline] + [[0] * 12] * 4)[0]
    assert (among_five.kind, among_five.adjusted_p) == ("inconclusive", 5 / 32)


def test_an_arm_without_tasks_has_an_unknown_gain():
    (verdict,) = judge([[]], margin=1)
    assert (verdict.kind, verdict.gain, verdict.tasks_needed) == ("inconclusive", None, None)


def test_unchanged_tasks_need_just_enough_to_be_harmless():
    assert tasks_needed([0] * 12) == 73
    assert tasks_needed([0] * 12, margin=0.1) == 35
    assert tasks_needed([0] * 12, margin=0) is None


@pytest.mark.parametrize(
    "pilot", [[1 / 3] * 3 + [0] * 9, [1, 2 / 3, 1 / 3, -1 / 3, -1 / 3, 0, 0, 0], [1 / 3, -1 / 3, 0, 0]]
)
def test_the_tasks_needed_usually_settle_the_result(pilot):
    rng = random.Random(0)
    needed = tasks_needed(pilot)
    settled = sum(judge([rng.choices(pilot, k=needed)])[0].kind != "inconclusive" for _ in range(300))
    assert 0.6 <= settled / 300 <= 0.95


@pytest.mark.slow
def test_false_matters_verdicts_stay_within_sampling_error_of_the_level():
    rates = simulate(Scenario(tasks=30, arms=4, repeats=2, effect=0))
    error = 2 * math.sqrt(0.05 * 0.95 / SIMULATIONS)
    assert 0.01 < rates.false_matters <= 0.05 + error
    assert min(rates.difference_coverage, rates.accuracy_coverage) >= 0.95 - error


def test_a_twenty_point_effect_on_sixty_tasks_is_usually_found():
    assert simulate(Scenario(tasks=60, arms=1, repeats=1, effect=0.2), simulations=200).power > 0.8
