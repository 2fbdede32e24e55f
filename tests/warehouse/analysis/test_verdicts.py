import numpy as np
import pytest

from perflake.warehouse.analysis.verdicts import judge


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([1.04] * 6, "same"),
        ([1.06] * 6, "slower"),
        ([0.94] * 6, "faster"),
        ([9.0] * 5, "unclear"),
        ([1.0, 1.2] * 20, "unclear"),
        ([1.0] * 30 + [50.0] * 5, "same"),
    ],
)
def test_verdicts(ratios, verdict):
    assert judge(np.array(ratios)).verdict == verdict


def test_the_interval_covers_the_true_median_95_times_in_100():
    samples = np.random.default_rng(0).lognormal(0, 0.3, (2000, 101))
    covered = [found.ratio_low <= 1 <= found.ratio_high for found in map(judge, samples)]
    assert 0.94 < np.mean(covered) < 0.97
