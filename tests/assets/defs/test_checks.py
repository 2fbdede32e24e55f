"""A check is red on the source and the table that it concerns, until that source is mended."""

import pytest
from nights import upgraded

from support import configure, gemm_csv, one, results_md, rows, write


@pytest.fixture
def team(lake, tmp_path, graph):
    """The one file of the source `team`, which has been ingested."""
    configure(lake, f"[sources.team]\nkind = 'folder'\npath = '{tmp_path}/in'\nretries = 0")
    file = write(tmp_path / "in/a.csv", gemm_csv())
    assert graph.ingest("team").success
    return file


def test_a_rejection_outlasts_other_ingests_and_says_how_to_force_it(lake, tmp_path, graph, team):
    write(team, gemm_csv(ms=[16]))
    [failure] = graph.ingest("team").get_step_failure_events()
    expected = {("staged/team", "no_sudden_loss"), ("kernels/gemm", "expectations_met")}
    for words in (failure.step_failure_data.error.message, *graph.red().values()):
        assert "from 24 to 4 shapes" in words
        assert "`force: true` under candidate_release" in words
        assert "--force" not in words
    assert graph.red().keys() == expected

    assert graph.ingest(write(tmp_path / "other.md", results_md(7))).success
    graph.materialize("staged/team", "kernels/gemm")
    assert graph.red().keys() == expected

    assert graph.ingest("team", force=True).success
    assert (graph.red(), one(lake, "select count(*) from kernels.gemm")) == ({}, 4)
    forced = "select release from lineage.releases where message like '%(forced)'"
    assert rows(lake, forced) == [(3,)]


def test_putting_the_old_file_back_mends_a_rejection(graph, team):
    write(team, gemm_csv(ms=[16]))
    assert not graph.ingest("team").success
    write(team, gemm_csv())
    assert graph.ingest("team").success
    assert graph.red() == {}


def test_any_run_shows_what_a_restore_has_mended(tmp_path, graph, team, cli):
    write(team, gemm_csv(ms=range(16, 19)) + "vllm,0.12.0,H200,gemm,x,bfloat16,1,1,1,oops\n")
    assert graph.ingest("team").success
    red = {("staged/team", "datasets_keep_their_shapes"), ("staged/team", "rows_valid")}
    assert graph.red().keys() > red

    assert "had 12 rows, and now has 24. `perflake diff 2 3`" in cli("restore", 1).err
    assert graph.ingest(write(tmp_path / "other.md", results_md(7))).success
    assert graph.red() == {}


def test_a_quarantined_row_is_a_warning_on_its_source_and_its_table(graph, team):
    write(team, gemm_csv() + "vllm,0.12.0,H200,gemm,x,bfloat16,1,1,1,oops\n")
    assert graph.ingest("team").success
    assert graph.red().keys() == {("staged/team", "rows_valid"), ("kernels/gemm", "rows_valid")}
    assert "a.csv: 1 quarantined, first line 26" in graph.red()["staged/team", "rows_valid"]


def test_a_failed_fetch_and_a_refused_file_are_red_each_on_its_own_step(tmp_path, graph, team):
    write(team, gemm_csv()[:-25])
    assert not graph.materialize("sources/team", "staged/team").success
    assert graph.red().keys() == {("staged/team", "files_readable")}

    team.parent.rename(tmp_path / "away")
    assert not graph.materialize("sources/team").success
    assert "there is no file or folder" in graph.red()["sources/team", "fetched"]

    write(team, gemm_csv())
    assert graph.ingest("team").success
    assert graph.red() == {}


def test_an_open_regression_is_a_warning_until_it_is_acknowledged(lake, tmp_path, graph, cli):
    assert graph.ingest(write(tmp_path / "a.jsonl", "".join(upgraded(range(30))))).success
    assert "got slower on 2026-03-21" in graph.red()["serving/changes", "no_open_regressions"]
    graph.ingest(write(tmp_path / "b.jsonl", "".join(upgraded([30]))))
    assert [*graph.red()] == [("serving/changes", "no_open_regressions")]
    cli("trend", "--acknowledge", "all", "--reason", "known")
    graph.ingest(tmp_path / "b.jsonl")
    assert graph.red() == {}
