from nights import add, day, night, upgraded

from perflake.warehouse.analysis.trends.changes import settled
from perflake.warehouse.catalog.relations.trends import ACKNOWLEDGEMENTS, CANDIDATES, SERIES
from support import rows


def step(at=20, ratio=1.1, metric="tpot", series="t1", p_value=1e-9):
    return {
        "change_id": f"{series}-{at}", "series_id": series, "metric": metric, "verdict": "slower",
        "changed_on": day(at), "earliest_day": day(at - 2), "latest_day": day(at + 2), "p_value": p_value,
        "ratio": ratio, "ratio_high": ratio * 1.01, "value_before": 10.0, "value_after": 10 * ratio,
    }  # fmt: skip


def statuses(*steps, acknowledged=(), searched=1):
    series = SERIES.frame([{"figures": 3}] * searched)
    found = settled(series, CANDIDATES.frame(steps), ACKNOWLEDGEMENTS.frame(acknowledged))
    return found["status"].to_list()


def test_a_borderline_step_counts_alone_or_in_company_but_not_as_one_of_many():
    assert statuses(step(p_value=0.01)) == ["open"]
    assert statuses(step(p_value=0.01), searched=100) == []
    company = [step(series=f"t{n}", p_value=0.01) for n in range(25)]
    assert len(statuses(*company, searched=100)) == 25


def test_an_acknowledgement_follows_its_change_to_a_nearby_day_and_to_further_figures():
    found = statuses(step(21), step(21, metric="itl"), acknowledged=[step(20)])
    assert found == ["acknowledged"] * 2


def test_an_acknowledgement_covers_nothing_else():
    others = (step(23), step(21, metric="ttft"), step(20, series="t2"))
    assert statuses(step(20), *others, acknowledged=[step(20)]) == ["acknowledged", *["open"] * 3]
    assert statuses(step(20, ratio=1.3), acknowledged=[step(20)]) == ["open"]


def test_a_change_is_reversed_only_by_a_return_to_where_it_was(lake):
    levels = [1] * 8 + [1.2] * 8 + [1] * 8 + [1.4] * 8 + [1.2] * 8
    add(lake, [night(n, level) for n, level in enumerate(levels)])
    found = "select verdict, status from serving.changes where metric = 'tpot' order by changed_on"
    assert rows(lake, found) == [("slower", "reversed"), ("faster", "reversed"), ("slower", "open"), ("faster", "open")]  # fmt: skip


def test_an_acknowledgement_outlasts_further_nights_and_can_be_undone(lake, cli):
    add(lake, upgraded(range(26)))
    [change_id] = {row["change_id"] for row in cli("trend", "--format", "json").json()}
    assert cli("trend", "--acknowledge", change_id).status == 2
    assert "There is no change 'x0'" in cli("trend", "--acknowledge", "x0", "--reason", "r").err
    for _ in range(2):
        assert cli("trend", "--acknowledge", change_id, "--reason", "It's the price").status == 0
    assert rows(lake, "select message from lineage.releases where release > 1") == [
        (f"Acknowledge change {change_id}: It's the price",)
    ]
    assert add(lake, upgraded(range(26, 40))).serving_changes(5) == []
    assert rows(lake, "select distinct status, reason from serving.changes") == [
        ("acknowledged", "It's the price")
    ]
    assert [cli("trend", "--fail-on-regression", *at).status for at in ((), ("--at", 1))] == [0, 1]

    assert cli("trend", "--reopen", change_id).status == 0
    assert cli("trend", "--fail-on-regression").status == 1
    assert "is not acknowledged" in cli("trend", "--reopen", change_id).err


def test_all_acknowledges_only_the_regressions_that_are_shown(lake, cli):
    add(lake, [line for users in (1, 4) for line in upgraded(range(30), users=users)])
    cli("trend", "--where", "concurrency=4", "--acknowledge", "all", "--reason", "known")
    found = rows(lake, "select distinct concurrency, status from serving.changes order by 1")
    assert found == [(1, "open"), (4, "acknowledged")]
