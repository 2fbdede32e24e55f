"""`perflake up`, with the real web server and daemon."""

import os
import signal
import socket
import subprocess
from itertools import chain

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from support import CLI, configure, free_port, gemm_csv, rows, wait_for, write

RUNS = "{ runsOrError { ... on Runs { results { status tags { key value } } } } }"
FRESHNESS = '{ assetNodeOrError(assetKey: {path: ["sources", "team"]}) { ... on AssetNode { freshnessStatusInfo { freshnessStatus } } } }'


def started_for(lake):
    processes = psutil.process_iter(["environ", "status"], ad_value=None)
    return [
        process
        for process in processes
        if (process.info["environ"] or {}).get("PERFLAKE_LAKE") == str(lake.root)
        and "PERFLAKE_TEST_UP" in process.info["environ"]
    ]


@pytest.mark.parametrize("option", ["--dagster-port", "--ui-port"])
def test_a_busy_port_is_named(lake, cli, option):
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"--dagster-port": free_port(), "--ui-port": free_port()}
        result = cli("up", *chain(*(ports | {option: taken.getsockname()[1]}).items()))
    for number, handler in handlers.items():
        signal.signal(number, handler)
    assert (result.status, option in result.err) == (1, True)


def sweep_from_the_browser(page, dashboard):
    page.goto(f"{dashboard}/sweeps")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Try a CPU smoke sweep").click()
    expect(opened.value.get_by_text('"smoke"')).to_be_visible()
    opened.value.get_by_role("button", name="Launch Run").click()
    opened.value.wait_for_url("**/runs/*")
    opened.value.close()  # its live log would take a core
    expect(page.get_by_text("GEMM on local (cpu), is complete")).to_be_visible(timeout=240_000)
    expect(page.get_by_text("This release has none of its results")).to_be_hidden(timeout=120_000)


def test_a_tick_the_inbox_and_a_sweep_all_arrive_and_ctrl_c_leaves_nothing(
    lake, tmp_path, cli, page
):
    """In one test, because starting Dagster takes half a minute."""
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

    command = [
        *CLI,
        "up",
        "--dagster-port",
        address.rpartition(":")[2],
        "--ui-port",
        str(free_port()),
    ]
    marked = os.environ | {"PERFLAKE_TEST_UP": "1"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True, env=marked
    ) as up:
        try:
            assert address in up.stdout.readline()
            write(lake.inbox / "dropped.csv", gemm_csv())
            sweep_from_the_browser(page, up.stdout.readline().split()[-1])
            wait_for(
                lambda: launchers() == {"cli", "ingest_team", "inbox"}, 300, "a tick and the sensor"
            )
            assert rows(
                lake,
                "select source, hardware from kernels.datasets where hardware in ('h100_sxm', 'h200_sxm') order by 1",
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
