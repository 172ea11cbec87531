import random

import numpy
import pytest
from scipy import stats

from handoff_trace.results.statistics import Interval, accuracy_interval, difference_interval, percentile, sign_flip


def wilson(right, total, level=0.95):
    return pytest.approx(tuple(stats.binomtest(right, total).proportion_ci(level, method="wilson")))


def ends(interval):
    return interval.low, interval.high


@pytest.mark.parametrize(("right", "total"), [(0, 1), (1, 1), (0, 12), (7, 12), (12, 12), (45, 60)])
@pytest.mark.parametrize("level", [0.9, 0.95])
def test_one_field_a_task_gives_scipys_wilson_interval(right, total, level):
    correct = [1] * right + [0] * (total - right)
    assert ends(accuracy_interval(correct, [1] * total, level)) == wilson(right, total, level)


def test_fields_that_move_together_count_once():
    assert ends(accuracy_interval([3] * 7 + [0] * 5, [3] * 12)) == wilson(7, 12)
    assert ends(accuracy_interval([3] * 12, [3] * 12)) == wilson(12, 12)


def test_fields_never_count_as_more_than_independent():
    assert ends(accuracy_interval([2] * 60, [3] * 60)) == wilson(120, 180)


def test_no_graded_tasks_leave_everything_possible():
    assert accuracy_interval([0], [0]) == accuracy_interval([], []) == Interval(0, 1)
    assert difference_interval([]) == Interval(-1, 1)


def test_unchanged_tasks_leave_room_for_one_that_was_not_sampled():
    bound = stats.binomtest(0, 12).proportion_ci(method="wilson").high
    assert ends(difference_interval([0] * 12)) == pytest.approx((-bound, bound))


def test_many_tasks_give_scipys_t_interval():
    rng = random.Random(0)
    differences = [rng.randint(-2, 3) / 3 for _ in range(2000)]
    reference = tuple(stats.ttest_1samp(differences, 0).confidence_interval())
    assert ends(difference_interval(differences)) == pytest.approx(reference, abs=0.001)


def test_the_interval_holds_the_mean_and_agrees_with_the_test():
    rng = random.Random(0)
    for _ in range(300):
        choices = rng.sample([-1, -1 / 3, 0, 0, 1 / 3, 2 / 3, 1], rng.randint(1, 4))
        differences = rng.choices(choices, k=rng.randint(1, 30))
        low, high = ends(difference_interval(differences))
        assert -1 <= low <= numpy.mean(differences).round(12) + 1e-9 <= high + 2e-9 <= 1 + 2e-9
        assert not low < 0 < high if sign_flip(differences).p_value <= 0.05 else low <= 0 <= high


def test_counts_where_shares_belong_are_refused():
    with pytest.raises(ValueError, match="-1 to 1"):
        difference_interval([2])
    with pytest.raises(ValueError, match="between 0 and its total"):
        accuracy_interval([4], [3])
    with pytest.raises(ValueError, match="such as 95"):
        percentile([1], 0.95)


@pytest.mark.parametrize("q", [0, 50, 95, 100])
@pytest.mark.parametrize("values", [[4], [9, 1], [3, 8, 1, 1, 20, 7.5]])
def test_percentiles_equal_numpys(values, q):
    assert percentile(values, q) == pytest.approx(numpy.percentile(values, q))


def test_the_percentile_of_nothing_is_unknown():
    assert percentile([], 50) is None
