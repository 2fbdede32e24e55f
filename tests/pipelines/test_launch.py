"""A command's ingest is a run of the job `ingest`."""

import dagster as dg

from perflake.pipelines import instance
from perflake.validations.releases.expectations import EXPECTATIONS
from support import configure, gemm_csv, one


def test_ingest_is_a_dagster_run_with_counts_schemas_and_checks(lake, cli):
    result = cli("ingest")
    assert (result.status, result.out) == (0, "")
    assert "Published release 1" in result.err
    assert "Try next" in result.err
    run_id = one(lake, "select dagster_run_id from lineage.releases")
    assert one(lake, "select count(*) from quality.expectations where release = 1") == len(
        EXPECTATIONS
    )
    with instance.open_instance(lake) as dagster:
        assert dagster.get_run_by_id(run_id).is_success
        assert not dagster.telemetry_enabled
        events = dagster.all_logs(run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        checks = [event.dagster_event.event_specific_data for event in events]
        passed = {c.check_name for c in checks if c.passed and c.asset_key.path[1] == "bundled"}
        assert passed >= {"fetched", "rows_valid", *(e.name for e in EXPECTATIONS)}
        for key, count in ((["kernels", "gemm"], 26_040), (["serving", "results"], 78)):
            metadata = dagster.get_latest_materialization_event(
                dg.AssetKey(key)
            ).asset_materialization.metadata
            assert metadata["dagster/row_count"].value == count
            assert metadata["dagster/column_schema"].value.columns
    assert "Nothing changed" in cli("ingest").err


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


def test_addresses_in_one_command_are_all_fetched(lake, cli, serve):
    queries = ["input_tokens=1", "input_tokens=2", "key=hunter2", "key=hunter3", "token=hunter4", "token=hunter5"]  # fmt: skip
    server = serve(lambda r: r.reply(200, gemm_csv(str(len(server.requests)))))
    result = cli("ingest", *(f"{server.url}/a.csv?{query}" for query in queries))
    assert [request.path.partition("?")[2] for request in server.requests] == queries
    assert one(lake, "select count(distinct source) from kernels.datasets") == 5
    assert (result.status, "?token=***: it is in this run twice" in result.err) == (1, True)
    assert "hunter" not in result.err
    assert not [p for p in lake.root.rglob("*") if p.is_file() and b"hunter" in p.read_bytes()]
