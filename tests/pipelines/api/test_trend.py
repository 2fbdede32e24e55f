from datetime import datetime

import pytest
from nights import DEAD, add, day, night

import perflake
from perflake import NothingToCompare, PerflakeWarning, Regression


def test_a_change_has_its_day_and_size(made_up, same_as_command):
    found = perflake.trend("Llama-3.1-8B", where={"concurrency": 16}, own=True)
    assert found.filter(metric="tpot")["changed_on", "ratio", "verdict", "version_after"].rows() == [
        (day(20), pytest.approx(1.07, abs=0.01), "slower", "0.12.0")
    ]  # fmt: skip
    same_as_command(found, "trend Llama-3.1-8B --where concurrency=16 --own")


@pytest.mark.parametrize("spelled", [lambda d: d, str, lambda d: datetime(d.year, d.month, d.day, 9)])  # fmt: skip
def test_since_takes_any_kind_of_day(made_up, spelled):
    found, none = (perflake.trend(since=spelled(day(n))) for n in (20, 21))
    assert found.height
    assert (none.height, none.schema) == (0, found.schema)


def test_having_nothing_to_judge_does_not_pass_for_good_news(made_up):
    with pytest.warns(PerflakeWarning, match="No set-up was measured on"):
        assert perflake.trend("Qwen3-32B").is_empty()
    with pytest.raises(NothingToCompare):
        perflake.trend("Qwen3-32B", fail_on_regression=True)


def test_a_series_that_only_fails_has_no_row_and_is_warned_of(lake):
    add(lake, [*map(night, range(20)), *(night(n, **DEAD) for n in range(20, 25))])
    with pytest.warns(PerflakeWarning, match="1 failing"):
        assert perflake.trend().is_empty()
    with pytest.raises(Regression, match="1 failing"):
        perflake.trend(fail_on_regression=True)


def test_a_regression_fails_the_gate_until_it_is_acknowledged(made_up):
    with pytest.raises(Regression, match="1 open regression"):
        perflake.trend(fail_on_regression=True)
    [change_id] = {*perflake.trend()["change_id"]}
    accepted = perflake.trend(acknowledge=change_id, reason="a safer sampler")
    assert {*accepted["status", "reason"].rows()} == {("acknowledged", "a safer sampler")}
    assert perflake.trend(fail_on_regression=True).equals(accepted)
    reopened = perflake.trend.answer(reopen=[change_id])
    assert ({*reopened.rows["status"]}, reopened.published.number) == ({"open"}, 4)
