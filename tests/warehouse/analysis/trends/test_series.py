import pytest
from nights import add, day, night, upgraded

from perflake.warehouse.analysis.trends import change_points, rules
from perflake.warehouse.releases.history import Restore, Retract
from support import change, gemm_csv, ingest, one, rows, write

TPOT = "from serving.changes where metric = 'tpot' order by changed_on"


def test_a_rise_of_seven_percent_is_found_with_its_day_size_and_versions(lake):
    add(lake, [*upgraded(range(40)), *(night(n, users=4) for n in range(40))])
    found = "select metric, stat, changed_on, verdict, version_before, version_after, concurrency"
    assert rows(lake, f"{found} from serving.changes order by 1") == [
        ("output_throughput", None, day(20), "slower", "0.11.0", "0.12.0", 16),
        ("tpot", "median", day(20), "slower", "0.11.0", "0.12.0", 16),
    ]
    [(low, high, before)] = rows(lake, f"select ratio_low, ratio_high, value_before {TPOT}")
    assert 1.055 < low < 1.07 < high < 1.085
    assert before == pytest.approx(20, rel=0.01)
    assert one(lake, "select min(ratio) from serving.changes") == pytest.approx(1 / 1.07, abs=0.01)
    after = "from serving.changes as c join serving.runs as r on run_id = run_id_after"
    assert rows(lake, f"select distinct c.setup_id = r.setup_id, measured_on {after}") == [
        (True, day(20))
    ]


def test_spikes_gaps_and_repeats_neither_make_a_change_nor_hide_one(lake):
    nights = [n for n in range(60) if n % 7 < 5]
    spikes = [night(n, 1.5, seed=1) for n in (5, 12)]
    repeats = [night(3, 1.4, seed=seed) for seed in range(9)]
    add(lake, [*(night(n, 1.1 if n >= 35 else 1) for n in nights), *spikes, *repeats])
    assert rows(lake, f"select day_before, changed_on, round(ratio, 1) {TPOT}") == [
        (day(32), day(35), 1.1)
    ]


def test_an_older_version_that_goes_on_beside_the_newer_is_no_repeat_of_it(lake):
    add(lake, [*upgraded(range(30)), *(night(n) for n in range(20, 30))])
    assert one(lake, f"select ratio {TPOT}") == pytest.approx(1.07, abs=0.01)


def test_a_commit_in_the_metadata_is_a_build_and_starts_no_series(lake):
    add(lake, [night(n, 1.1 if n >= 10 else 1, commit=f"c0ffee{n}") for n in range(20)])
    assert rows(lake, "select count(distinct series_id), count(distinct setup_id) from serving.runs") == [(1, 20)]  # fmt: skip
    assert one(lake, f"select note {TPOT}") == "On that day, commit went from c0ffee9 to c0ffee10."


def test_another_setting_starts_another_series(lake):
    add(lake, [night(n, 1 + (n >= 10), max_num_seqs=64 if n >= 10 else 256) for n in range(20)])
    assert rows(lake, "select days from serving.series") == [(10,), (10,)]
    assert not rows(lake, "from serving.changes")


def test_a_step_is_reported_on_its_third_night_and_once(lake):
    add(lake, upgraded(range(20)))
    told = [add(lake, upgraded([n], slower=1.1)).serving_changes(5) for n in range(20, 25)]
    assert [len(lines) for lines in told] == [0, 0, 1, 0, 0]
    assert "got slower on 2026-03-21, version 0.11.0 to 0.12.0: median tpot +" in told[2][0]


def test_a_new_night_follows_only_its_own_series_and_gives_what_all_at_once_would(
    lake, tmp_path, monkeypatch
):
    for users in (1, 4, 16):
        add(lake, upgraded(range(30), users=users))
    searched, find = [], change_points.find
    monkeypatch.setattr(change_points, "find", lambda h, n: searched.append(h.shape) or find(h, n))
    add(lake, upgraded([30], users=4))
    ingest(lake, write(tmp_path / "gemm.csv", gemm_csv()))
    assert searched == [(3, 31)]

    in_steps = rows(lake, "from serving.changes")
    monkeypatch.setattr(rules, "VERSION", rules.VERSION + 1)
    ingest(lake, write(tmp_path / "gemm.csv", gemm_csv("9")))
    assert sorted(searched[1:]) == [(3, 31), (6, 30)]
    assert rows(lake, "from serving.changes") == in_steps


def test_a_retraction_or_a_restore_takes_its_change_along(lake):
    add(lake, upgraded(range(22), slower=1.2))
    add(lake, upgraded([22], slower=1.2), name="last")
    change(lake, Retract(one(lake, "select file_id from lineage.files where name = 'last.jsonl'"), "a noisy host"))  # fmt: skip
    change(lake, Restore(lake, 2))
    assert [one(lake, "select count(*) from serving.changes", at) for at in (1, 2, 3, 4)] == [0, 2, 0, 2]  # fmt: skip


def test_runs_that_lost_their_requests_make_no_change(lake):
    add(lake, [night(n, 0.5, failed=50) if n >= 10 else night(n) for n in range(20)])
    assert (one(lake, "select days from serving.series"), rows(lake, "from serving.changes")) == (10, [])  # fmt: skip


def test_an_older_version_that_goes_on_beside_the_newer_has_steps_of_its_own(lake):
    stable = [night(n, 1.1 if 5 <= n < 20 else 1.3 if n >= 20 else 1) for n in range(30)]
    add(lake, [*stable, *(night(n, 1.1, "0.12.0") for n in range(10, 30))])
    assert rows(lake, f"select changed_on, version_after, is_older_version {TPOT}") == [
        (day(5), "0.11.0", False),
        (day(20), "0.11.0", True),
    ]
    assert rows(lake, "select days from serving.series") == [(30,)]
