import itertools
import math
import random

import pytest
from scipy import stats

from handoff_trace.results.statistics import SignFlip, sign_flip


def scipy_p(differences):
    return stats.permutation_test(
        (differences,), lambda x, axis: x.sum(axis=axis), permutation_type="samples", n_resamples=math.inf
    ).pvalue


def test_three_equal_gains_could_be_chance():
    assert sign_flip([1 / 3] * 3 + [0] * 9) == SignFlip(better=3, worse=0, p_value=0.25)


@pytest.mark.parametrize("differences", [[], [0, 0], [0.1 + 0.2 - 0.3] * 20])
def test_no_differences_are_no_evidence(differences):
    assert sign_flip(differences) == SignFlip(0, 0, 1.0)


@pytest.mark.parametrize("seed", range(25))
def test_p_value_equals_scipys_enumeration(seed):
    rng = random.Random(seed)
    sixtieths = [rng.randint(-2, 3) * rng.choice([12, 15, 20]) for _ in range(rng.randint(2, 11))]
    result = sign_flip([value / 60 for value in sixtieths])
    assert result.exact
    assert result.p_value == pytest.approx(scipy_p(sixtieths))


def test_thousands_of_tasks_stay_exact():
    result = sign_flip([1 / 3] * 2600 + [-1 / 3] * 2400)
    assert result.exact
    assert result.p_value == pytest.approx(stats.binomtest(2600, 5000).pvalue)


def test_thousands_of_mixed_sizes_stay_exact():
    rng = random.Random(1)
    differences = [rng.randint(-9, 9) / 9 for _ in range(3000)]
    result = sign_flip(differences)
    assert result.exact
    assert result.p_value == pytest.approx(
        2 * stats.norm.sf(abs(sum(differences)) / math.hypot(*differences)), abs=0.01
    )


def test_a_few_irrational_differences_are_rounded_and_say_so():
    rng = random.Random(2)
    differences = [rng.gauss(0.2, 0.4) for _ in range(12)]
    result = sign_flip(differences)
    assert not result.exact
    assert result.p_value == pytest.approx(scipy_p(differences), abs=0.01)


def test_many_irrational_differences_use_the_normal_approximation():
    rng = random.Random(3)
    differences = [rng.gauss(0.02, 0.4) for _ in range(1000)]
    result = sign_flip(differences)
    assert not result.exact
    assert result.p_value == pytest.approx(stats.ttest_1samp(differences, 0).pvalue, abs=0.005)


def test_no_more_than_the_level_of_all_sign_patterns_is_rejected():
    sizes = [1, 1, 1, 2, 2, 3, 3, 3, 5]
    patterns = itertools.product([-1, 1], repeat=len(sizes))
    rejected = [sign_flip([a * b for a, b in zip(signs, sizes, strict=True)]).p_value <= 0.05 for signs in patterns]
    assert 0 < sum(rejected) / len(rejected) <= 0.05


def test_nan_is_refused():
    with pytest.raises(ValueError, match="finite"):
        sign_flip([math.nan])
