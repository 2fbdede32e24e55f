import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perflake.warehouse.analysis.trends.change_points import find


def steps(*values):
    """Each step's likeliest place, and its ratio."""
    found = find(np.log([values]), np.ones(1)).steps.to_dicts()
    return [
        (one["places"][np.argmax(one["chances"])], round(np.exp(one["after"] - one["before"]), 2))
        for one in found
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([10] * 3 + [11] * 3, [(3, 1.1)]),
        ([10] * 9 + [8] * 9 + [10] * 9, [(9, 0.8), (18, 1.25)]),
        ([10] * 20 + [10.2] * 20, []),
        ([10] * 20 + [20] * 2, []),
        ([20] * 2 + [10] * 20, []),
        ([10] * 10 + [20] * 2 + [10] * 10, []),
        ([10] * 10 + [12, 15, 13] + [10] * 10, []),
        ([10] * 20 + [11, 15, 11], [(20, 1.1)]),
        ([10] * 10 + [11] * 10 + [30] * 2, [(10, 1.1)]),
    ],
)
def test_a_level_must_last_and_be_large_enough(values, expected):
    assert steps(*values) == expected


def test_a_step_is_found_in_a_short_history_that_ends_wildly():
    [(place, ratio)] = steps(26.3, 26.6, 26.4, 26.6, 26.8, 32.6, 31.9, 38.1, 30.5, 21)
    assert (place, 1.2 < ratio < 1.3) == (5, True)


def test_the_newest_points_that_are_far_slower_are_counted():
    histories = [[10] * 10, [10] * 9 + [12], [10] * 8 + [12] * 2, [10] * 7 + [12] * 3, [10] * 9 + [5]]  # fmt: skip
    assert find(np.log(histories), np.ones(5)).straying.tolist() == [0, 1, 2, 0, 0]


def test_the_interval_holds_the_true_size_as_often_as_it_says():
    histories = np.random.default_rng(0).normal(0, 0.015, (2000, 40)) + 0.1 * (np.arange(40) >= 20)
    found = find(histories, np.full(2000, 10.0)).steps
    assert found.height == pytest.approx(2000, abs=20)
    assert 0.94 < ((found["after"] - found["before"] - 0.1).abs() < found["margin"]).mean() < 0.985


def test_skewed_noise_with_spikes_seldom_alarms():
    random, shape = np.random.default_rng(0), (5000, 40)
    histories = np.log1p(random.exponential(0.2, shape)) + 0.4 * (random.random(shape) < 0.03)
    assert find(histories, np.full(5000, 10.0)).steps["row"].n_unique() < 15


@given(st.integers(6, 60).flatmap(lambda n: st.lists(st.lists(st.sampled_from([0, 0.01, 0.1, 5]), min_size=n, max_size=n), min_size=1, max_size=4)))  # fmt: skip
def test_a_history_s_steps_do_not_depend_on_the_others(histories):
    together = find(np.array(histories, float), np.ones(len(histories))).steps
    for row, history in enumerate(histories):
        alone = find(np.array([history], float), np.ones(1)).steps
        assert together.filter(row=row).drop("row").equals(alone.drop("row"))


@pytest.mark.parametrize("begins", [0, 20])
@pytest.mark.parametrize("each_night", [0.005, 0.01, 0.03])
def test_a_steady_drift_shows_as_steps(each_night, begins):
    noise = np.random.default_rng(0).normal(0, 0.008, (200, 40))
    found = find(noise + each_night * (np.arange(40) - begins).clip(0), np.full(200, 10.0)).steps
    assert found["row"].n_unique() >= 195
    assert (found["after"] > found["before"]).all()
