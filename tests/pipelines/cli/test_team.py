"""The deployment of docs/team.md, with a real S3 server, Postgres and nginx."""

import os
import re
import signal
import ssl
import subprocess
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from daemons import daemon, is_listening, programs
from perflake.warehouse.storage import locks
from support import ROOT, configure, free_port, gemm_csv, rows, wait_for, write

USER = ("ann", "open sesame")


def documented(language):
    [block] = re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs/team.md").read_text())
    return block


@pytest.fixture
def lake(machine):
    return machine("server")


@pytest.fixture
def browser_options():
    signed_in = {"username": USER[0], "password": USER[1]}
    return {"http_credentials": signed_in, "ignore_https_errors": True}


@contextmanager
def proxy(folder, port, server):
    """nginx with the documented recipe, in which only names, ports and paths are changed."""
    nginx, openssl = programs("nginx", "openssl")
    hashed = subprocess.check_output([openssl, "passwd", "-6", USER[1]], text=True)
    write(folder / "users", f"{USER[0]}:{hashed}")
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([openssl, *certificate.split()], cwd=folder, check=True, capture_output=True)
    ports = {
        "443": f"127.0.0.1:{port}",
        "3000": server.dagster.rpartition(":")[2],
        "8501": server.dashboard.rpartition(":")[2],
    }
    recipe = re.sub(r"\b(443|3000|8501)\b", lambda found: ports[found[0]], documented("nginx"))
    recipe = re.sub(r"(https://\w+)\.example\.org", rf"\1.test:{port}", recipe)
    recipe = recipe.replace(".example.org", ".test").replace("/etc/perflake", str(folder))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    private = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    user = "" if os.geteuid() else "user root;"  # so that its workers can read the test's folder
    settings = (
        f"daemon off; {user} pid pid; events {{}} http {{ access_log off; {private}\n{recipe} }}"
    )
    with daemon(nginx, "-p", folder, "-e", "log", "-c", write(folder / "nginx.conf", settings)):
        wait_for(lambda: is_listening(port), 20, "nginx")
        yield


def strangers_are_kept_out(folder, port):
    trusted = ssl.create_default_context(cafile=folder / "tls.crt")
    with httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trusted) as client:
        for name, path in (("perflake", "/_stcore/health"), ("dagster", "/server_info")):
            host = {"Host": f"{name}.test:{port}"}
            answers = (
                client.get(path, headers=host, auth=USER),
                client.get(path, headers=host),
                client.get(path, headers=host, auth=(USER[0], "wrong")),
                client.get(path, headers=host | {"Origin": "https://other.test"}, auth=USER),
            )
            assert [answer.status_code for answer in answers] == [200, 401, 401, 403]


def both_uis_work(page, port, run_id):
    page.goto(f"https://perflake.test:{port}/")  # The page's content comes by WebSocket.
    expect(page.get_by_text("Release 1 holds 24 kernel timings")).to_be_visible()
    page.goto(f"https://perflake.test:{port}/sweeps")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Try a CPU smoke sweep").click()
    dagster = opened.value
    page.close()
    expect(dagster.get_by_text('"smoke"')).to_be_visible()
    assert dagster.url.startswith(f"https://dagster.test:{port}/")
    frames = []
    dagster.on("websocket", lambda s: s.on("framereceived", lambda frame: frames.append(frame)))
    dagster.goto(f"https://dagster.test:{port}/runs/{run_id}")
    expect(dagster.get_by_text("RUN_SUCCESS")).to_be_visible()
    assert any("RunSuccessEvent" in frame for frame in frames)
    dagster.close()


def test_a_team_s_deployment_serves_both_uis_and_keeps_its_history_over_a_restart(
    lake, machine, tmp_path, cli, postgres, page, up, monkeypatch
):
    """In one test, because starting Dagster takes half a minute."""
    team = f"kind = 'folder'\npath = '{tmp_path}/in'\nschedule = '* * * * *'"
    configure(lake, f"{documented('toml')}\n[sources.team]\n{team}")
    write(tmp_path / "in/a.csv", gemm_csv(device="H100"))
    port = free_port()
    [variable] = re.findall(r"(\w+)=https://dagster.example.org", documented("ini"))
    monkeypatch.setenv(variable, f"https://dagster.test:{port}")
    machine("laptop")
    assert cli("ingest", write(tmp_path / "by-hand.csv", gemm_csv())).status == 0
    machine("server")
    by_hand = postgres.sql("select run_id from runs")

    def runs(server, status):
        return [run for run in server.runs() if run["status"] == status]

    with locks.hold(lake, "write"):  # so that the schedule's run cannot end
        first = up()
        with proxy(tmp_path / "nginx", port, first):
            strangers_are_kept_out(tmp_path / "nginx", port)
            both_uis_work(page, port, by_hand)
        shown = first.ask("{ instance { info } }")["info"]
        assert ("PostgresRunStorage" in shown, "hunter2" in shown) == (True, False)
        wait_for(lambda: [*lake.staging.glob("team/*.staged.json")], 300, "a tick")
        cut_short = runs(first, "STARTED")[-1]
        assert cut_short["tags"]["dagster/schedule_name"] == "ingest_team"
        for process in first.processes():  # as in a power cut, so that no run can say it ended
            with suppress(psutil.NoSuchProcess):
                process.kill()
        first.stop(signal.SIGKILL)

    second = up()
    assert cut_short["id"] in {run["id"] for run in runs(second, "FAILURE")}
    wait_for(lambda: len(runs(second, "SUCCESS")) > 1, 300, "the source's ingest", every_s=2)
    assert runs(second, "SUCCESS")[-1]["id"] == by_hand
    assert ("team", "h100_sxm") in rows(
        machine("laptop"), "select source, hardware from kernels.datasets"
    )
    assert second.stop() == 0
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if path.suffix == ".db" and "dagster" in path.parts] == []
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []
