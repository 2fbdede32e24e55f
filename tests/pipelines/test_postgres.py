"""`[dagster] postgres_url_env`, for the runs of commands."""

import socket
import sys

import dagster as dg
import pytest

from perflake.pipelines import hosts
from perflake.pipelines.automation.recovery import mark_dead_runs
from perflake.pipelines.instance import REPOSITORY_TAG, open_instance
from support import configure, free_port, gemm_csv, write

SETTING = "[dagster]\npostgres_url_env = 'PERFLAKE_POSTGRES'"


def history(lake):
    with open_instance(lake) as dagster:
        return [run.run_id for run in dagster.get_runs()]


@pytest.mark.parametrize("is_the_team_s", [False, True])
def test_it_is_switched_on_and_off_and_other_settings_stay(
    lake, tmp_path, postgres, monkeypatch, is_the_team_s
):
    home = tmp_path / "team" if is_the_team_s else lake.root / "dagster"
    if is_the_team_s:
        monkeypatch.setenv("DAGSTER_HOME", str(home))
    own = f"telemetry: {{enabled: false}}\nrun_retries: {{max_retries: 7}}\nstorage: {{sqlite: {{base_dir: {home}}}}}"
    write(home / "dagster.yaml", own).chmod(0o600)
    with open_instance(lake) as dagster:
        earlier = dagster.add_run(dg.DagsterRun("earlier")).run_id

    configure(lake, SETTING)
    with open_instance(lake) as dagster:
        later = dagster.add_run(dg.DagsterRun("later")).run_id
        assert (dagster.run_retries_max_retries, dagster.telemetry_enabled) == (7, False)
    assert history(lake) == [later] == [postgres.sql("select run_id from runs")]
    assert (home / "postgres/dagster.yaml").stat().st_mode & 0o777 == 0o600

    configure(lake, "")
    assert (history(lake), (home / "dagster.yaml").read_text()) == ([earlier], own)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no extra", "pip install '.[postgres]'"),
        ("unset", "PERFLAKE_POSTGRES is not set"),
        ("no server", "Connection refused"),
        ("wrong password", "password authentication failed"),
        ("bare @", "written as %40"),
        ("no address", "should look like postgresql://"),
        ("no rights", "permission denied"),
        ("address as the name", "line 2: dagster.postgres_url_env"),
    ],
)
def test_a_fault_is_one_line_without_the_password(lake, cli, postgres, monkeypatch, fault, words):
    urls = {
        "unset": "",
        "no server": postgres.url.replace(f":{postgres.port}/", f":{free_port()}/"),
        "wrong password": postgres.url.replace("%2F", ""),
        "bare @": postgres.url.replace("hunter2", "a@hunter2"),
        "no address": "password=hunter2",
    }
    monkeypatch.setenv("PERFLAKE_POSTGRES", urls.get(fault, postgres.url))
    configure(lake, SETTING)
    if fault == "no extra":
        monkeypatch.setitem(sys.modules, "dagster_postgres", None)
    elif fault == "no rights":
        postgres.sql("revoke create on schema public from public, pg_database_owner")
    elif fault == "address as the name":
        configure(lake, SETTING.replace("PERFLAKE_POSTGRES", postgres.url))
    result = cli("ingest", write(lake.root / "a.csv", gemm_csv()))
    assert (result.status, words in result.err.splitlines()[-1]) == (1, True)
    assert "hunter2" not in result.err


def test_only_this_machine_s_dead_runs_are_marked(lake, postgres, monkeypatch):
    configure(lake, SETTING)
    here, no_such_process = socket.gethostname(), 2**30
    with open_instance(lake) as dagster:
        for name, host in {"here": here, "elsewhere": f"not-{here}", "unknown": None}.items():
            run = dagster.add_run(dg.DagsterRun(name, tags=REPOSITORY_TAG))
            start = dg.DagsterEvent("PIPELINE_START", name, pid=no_such_process)
            dagster.report_dagster_event(start, run.run_id)
            if host:
                with monkeypatch.context() as patched:
                    patched.setattr(socket, "gethostname", lambda host=host: host)
                    hosts.note(dagster, run)
        starting = dagster.add_run(dg.DagsterRun("starting", tags=REPOSITORY_TAG))
        dagster.report_dagster_event(
            dg.DagsterEvent("PIPELINE_STARTING", "starting"), starting.run_id
        )
        mark_dead_runs(dagster, nothing_is_starting=True)
        assert {run.job_name: run.status.value for run in dagster.get_runs()} == {
            "here": "FAILURE",
            "elsewhere": "STARTED",
            "unknown": "STARTED",
            "starting": "STARTING",
        }
