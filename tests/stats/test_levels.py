import itertools

import numpy as np
import pytest
from scipy.special import ndtri

from robotrial import stats


def test_relabelling_with_one_level_is_mcnemars_test():
    control, varied = [1] * 9 + [0] * 2 + [1] * 5, [0] * 9 + [1] * 2 + [1] * 5
    found = stats.relabelling_test(control, [1] * 16, varied, [1] * 16)
    assert found == pytest.approx(stats.mcnemar(9, 2))


@pytest.mark.parametrize("seed", range(5))
def test_relabelling_equals_a_count_of_every_choice_of_control(seed):
    outcomes = (np.random.default_rng(seed).random((6, 3)) < [0.9, 0.4, 0.3]).astype(int)
    totals = np.array([sum(choice) for choice in itertools.product(*outcomes)])
    seen = outcomes[:, 0].sum()
    exact = min(1, 2 * min((totals <= seen).mean(), (totals >= seen).mean()))
    found = stats.relabelling_test(outcomes[:, 0], [1] * 6, outcomes[:, 1:].sum(axis=1), [2] * 6)
    assert found == pytest.approx(exact)


def test_relabelling_in_a_large_study_is_near_mcnemars_test():
    control = np.repeat([1, 0], [2070, 1930])
    ones = np.ones(4000)
    found = stats.relabelling_test(control, ones, 1 - control, ones)
    assert found == pytest.approx(stats.mcnemar(2070, 1930), rel=0.01)


@pytest.mark.parametrize(("starts", "levels", "axes"), [(20, 3, 25), (50, 1, 1), (80, 4, 5)])
def test_the_detectable_drop_is_found_about_four_times_in_five(starts, levels, axes):
    drop = stats.detectable_drop(0.8, starts, levels, confidence=1 - 0.05 / axes)
    rng, found = np.random.default_rng(1), []
    for _ in range(300):
        hardness = 0.45**0.5 * rng.normal(size=(starts, 1))
        hardness = hardness + 0.55**0.5 * rng.normal(size=(starts, 1 + levels))
        control, solved = hardness[:, 0] < ndtri(0.8), hardness[:, 1:] < ndtri(0.8 - drop)
        counts = control, np.ones(starts), solved.sum(axis=1), np.full(starts, levels)
        p = max(
            stats.sign_flip_test(solved.mean(axis=1) - control), stats.relabelling_test(*counts)
        )
        found.append(p <= 0.05 / axes)
    assert 0.72 <= np.mean(found) <= 0.92


def test_five_starts_can_detect_nothing():
    assert stats.detectable_drop(0.8, 5, 3) is None
