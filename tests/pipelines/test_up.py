"""`perflake up`, with the real web server and daemon."""

import os
import signal
import socket
import subprocess

import httpx
import psutil

from support import CLI, configure, free_port, gemm_csv, rows, wait_for, write

RUNS = "{ runsOrError { ... on Runs { results { status tags { key value } } } } }"
FRESHNESS = '{ assetNodeOrError(assetKey: {path: ["sources", "team"]}) { ... on AssetNode { freshnessStatusInfo { freshnessStatus } } } }'


def started_for(lake):
    processes = psutil.process_iter(["environ", "status"], ad_value=None)
    return [
        process
        for process in processes
        if (process.info["environ"] or {}).get("DAGSTER_HOME") == str(lake.root / "dagster")
    ]


def test_a_busy_port_is_named(lake, cli):
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("up", "--dagster-port", taken.getsockname()[1])
    for number, handler in handlers.items():
        signal.signal(number, handler)
    assert (result.status, "--dagster-port" in result.err) == (1, True)


def test_the_daemon_ingests_on_a_tick_and_from_the_inbox_and_ctrl_c_leaves_nothing(
    lake, tmp_path, cli
):
    configure(
        lake, f"[sources.team]\nkind = 'folder'\npath = '{tmp_path}/in'\nschedule = '* * * * *'"
    )
    write(tmp_path / "in/a.csv", gemm_csv(device="H100"))
    assert cli("ingest", write(tmp_path / "by-hand.csv", gemm_csv(device="H20"))).status == 0
    address = f"http://127.0.0.1:{free_port()}"

    def ask(query):
        return httpx.post(f"{address}/graphql", json={"query": query}, timeout=120).json()["data"]

    def launchers():
        runs = [run for run in ask(RUNS)["runsOrError"]["results"] if run["status"] == "SUCCESS"]
        tags = ({tag["key"]: tag["value"] for tag in run["tags"]} for run in runs)
        return {
            t.get("dagster/schedule_name") or t.get("dagster/sensor_name") or "cli" for t in tags
        }

    command = [*CLI, "up", "--dagster-port", address.rpartition(":")[2]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as up:
        try:
            assert address in up.stdout.readline()
            write(lake.inbox / "dropped.csv", gemm_csv())
            wait_for(
                lambda: launchers() == {"cli", "ingest_team", "inbox"}, 300, "a tick and the sensor"
            )
            assert rows(
                lake,
                "select source, hardware from kernels.datasets where hardware <> 'h20' order by 1",
            ) == [
                ("inbox/dropped.csv", "h200_sxm"),
                ("team", "h100_sxm"),
            ]
            wait_for(lambda: "HEALTHY" in str(ask(FRESHNESS)), 120, "the freshness check")
            listening = [c for p in started_for(lake) for c in listeners(p)]
            assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        finally:
            os.killpg(up.pid, signal.SIGINT)
        assert up.wait(60) == 0
    assert started_for(lake) == []


def listeners(process):
    try:
        return [c for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    except psutil.NoSuchProcess:
        return []
