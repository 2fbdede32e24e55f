"""The assets, run by Dagster itself."""

import json
from datetime import timedelta
from itertools import pairwise

import dagster as dg
import pytest
from dagster._core.workspace.load import location_origins_from_yaml_paths

from perflake.assets.progress import Progress
from perflake.pipelines import instance, launch, project
from perflake.pipelines.definitions import definitions
from perflake.pipelines.resources import Caller
from perflake.validations.releases.expectations import EXPECTATIONS
from perflake.warehouse import settings
from support import ROOT, configure, gemm_csv, ingest, one, scaled, write


def check_results(lake, run_id):
    with instance.open_instance(lake) as dagster:
        events = dagster.all_logs(run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    return {
        e.check_name: e.passed
        for e in (event.dagster_event.event_specific_data for event in events)
    }


def test_the_workspace_loads_a_graph_whose_every_asset_is_described(lake):
    [origin] = location_origins_from_yaml_paths([str(ROOT / "workspace.yaml")])
    assert origin.location_name == instance.CODE_LOCATION
    loaded = definitions()
    dg.Definitions.validate_loadable(loaded)
    specs = {spec.key.to_user_string(): spec for spec in loaded.resolve_all_asset_specs()}
    assert all(spec.description and spec.group_name != "default" for spec in specs.values())
    chain = [
        "sources/bundled",
        "fetched_files",
        "parsed_rows",
        "validated_rows",
        "candidate_release",
        "release",
        "kernels/gemm",
    ]
    for upstream, downstream in pairwise(chain):
        assert upstream in {dep.asset_key.to_user_string() for dep in specs[downstream].deps}

    lineage = specs["kernels/gemm"].metadata["dagster/column_lineage"].deps_by_column
    assert {dep.column_name for dep in lineage["tflops"]} == {"m", "n", "k", "latency_ms"}
    assert dg.AssetKey(["catalog", "hardware"]) in {
        dep.asset_key for dep in lineage["roofline_fraction"]
    }


def test_sources_get_schedules_and_freshness(lake):
    configure(lake, "[sources.week-days]\nkind = 'folder'\npath = 'x'\nschedule = '0 6 * * 1-5'")
    built = project.build(lake, settings.load(lake))
    assert {s.name: (s.cron_schedule, s.default_status.value) for s in built.schedules} == {
        "ingest_aiconfigurator": ("0 6 * * *", "STOPPED"),
        "ingest_inferencex": ("0 6 * * *", "STOPPED"),
        "backtest_schedule": ("0 8 * * *", "RUNNING"),
        "ingest_week_days": ("0 6 * * 1-5", "RUNNING"),
        "sweep_local": ("0 2 * * 6", "STOPPED"),
        "gc_schedule": ("0 3 * * 0", "RUNNING"),
    }
    [spec] = (s for s in built.resolve_all_asset_specs() if s.key.path == ["sources", "week-days"])
    assert spec.freshness_policy.fail_window.to_timedelta() == timedelta(days=6, hours=1)


def test_ingest_is_a_dagster_run_with_counts_schemas_and_checks(lake, cli):
    result = cli("ingest")
    assert (result.status, result.out) == (0, "")
    assert "Published release 1" in result.err
    assert "Try next" in result.err
    run_id = one(lake, "select dagster_run_id from lineage.releases")
    assert check_results(lake, run_id) == {expectation.name: True for expectation in EXPECTATIONS}
    assert one(lake, "select count(*) from quality.expectations where release = 1") == len(
        EXPECTATIONS
    )
    with instance.open_instance(lake) as dagster:
        assert dagster.get_run_by_id(run_id).is_success
        assert not dagster.telemetry_enabled
        for key, count in ((["kernels", "gemm"], 26_040), (["serving", "results"], 78)):
            metadata = dagster.get_latest_materialization_event(
                dg.AssetKey(key)
            ).asset_materialization.metadata
            assert metadata["dagster/row_count"].value == count
            assert metadata["dagster/column_schema"].value.columns
    assert "Nothing changed" in cli("ingest").err


def test_a_blocking_check_fails_the_run_and_tells_the_webhook(lake, tmp_path, cli, serve):
    hook = serve()
    configure(lake, f"[notify]\nwebhook = '{hook.url}'")
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    result = cli("ingest", write(tmp_path / "a.csv", gemm_csv(ms=[16])))
    assert (result.status, "Release 1 is still the newest" in result.err) == (1, True)
    [message] = (json.loads(request.body) for request in hook.requests)
    assert (message["event"], "from 24 to 4 shapes" in message["text"]) == ("failure", True)
    assert check_results(lake, message["dagster_run_id"])["no_sudden_loss"] is False


def test_a_failing_source_fails_the_run_after_the_others_are_published(
    lake, tmp_path, cli, serve, monkeypatch
):
    server = serve(lambda r: r.reply(200, gemm_csv()) if "good" in r.path else r.reply(403))
    monkeypatch.setenv("BENCH_TOKEN", "hunter2")
    configure(
        lake,
        f"[sources.broken]\nkind = 'http'\nurl = '{server.url}/bad'\ntoken_env = 'BENCH_TOKEN'",
    )
    result = cli("ingest", "broken", f"{server.url}/good.csv?token=hunter2")
    assert (result.status, "403 Forbidden" in result.err) == (1, True)
    assert server.requests[1].path == "/good.csv?token=hunter2"
    assert one(lake, "select origin from lineage.files") == f"{server.url}/good.csv?token=***"
    assert one(lake, "select source from journal.fetches where not success") == "broken"
    assert "hunter2" not in result.err
    assert not [
        path for path in lake.root.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()
    ]


def test_new_errors_and_regressions_are_notified_once(lake, tmp_path, cli, serve, monkeypatch):
    hook = serve()
    monkeypatch.setenv("HOOK", hook.url)
    configure(lake, "[notify]\nwebhook_env = 'HOOK'")
    ingest(lake, write(tmp_path / "in/1.csv", gemm_csv("1")))
    write(
        tmp_path / "in/2.csv",
        gemm_csv("2", latency=scaled(2)) + "vllm,2,H200,gemm,x,bf16,1,1,1,0\n",
    )
    assert cli("ingest", tmp_path / "in").status == 0
    write(tmp_path / "in/3.csv", gemm_csv("3", latency=scaled(2.01)))
    assert cli("ingest", tmp_path / "in").status == 0
    [message] = (json.loads(request.body) for request in hook.requests)
    assert [(error["check"], error["count"]) for error in message["errors"]] == [
        ("zero_latency", 1)
    ]
    assert [comparison["verdict"] for comparison in message["comparisons"]] == ["slower"]
    assert "Regression: gemm bf16 on h200_sxm/vllm takes 2.00x" in message["text"]


def test_a_dead_webhook_does_not_fail_the_ingest(lake, tmp_path, cli, serve):
    configure(lake, f"[notify]\nwebhook = '{serve(lambda r: r.reply(500)).url}/secret'")
    result = cli("ingest", write(tmp_path / "a.csv", gemm_csv(latency=scaled(0))))
    assert (result.status, "The webhook answered 500" in result.err) == (0, True)
    assert "secret" not in result.err


def test_a_stage_on_its_own_says_what_to_launch(lake):
    job = project.build(lake, settings.load(lake)).resolve_job_def("ingest")
    with pytest.raises(dg.Failure, match="launch the ingest job"):
        job.execute_in_process(asset_selection=[dg.AssetKey("validated_rows")])


def test_gc_runs_as_a_job(lake, tmp_path):
    configure(lake, "[retention]\nkeep_days = 0")
    for factor in (1, 2):
        ingest(lake, write(tmp_path / "a.csv", gemm_csv(latency=scaled(factor))))
    assert (
        project.build(lake, settings.load(lake)).resolve_job_def("gc").execute_in_process().success
    )
    assert one(lake, "select release from lineage.releases where expired") == 1


def test_the_backtest_job_tests_each_table_and_no_ingest_does(lake, tmp_path, cli):
    assert cli("ingest", write(tmp_path / "a.csv", gemm_csv(ms=range(16, 200, 16)))).status == 0
    assert one(lake, "select count(*) from estimates.backtests") == 0
    report, _ = launch.execute(lake, "backtest", {}, Caller(Progress()))
    assert not report.failures
    assert one(lake, "select count(*) from estimates.backtests where gap = 'unseen m'") == 1
