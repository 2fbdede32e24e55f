"""Starting and stopping the Dagster UI, its daemon and the dashboard."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

import perflake
from perflake.pipelines import guard, instance
from perflake.pipelines.automation import recovery
from perflake.warehouse import settings
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage.lake import Lake

HOST = "127.0.0.1"

_START_S = 180


@dataclass(frozen=True)
class Service:
    name: str
    port: int
    port_option: str
    arguments: list[str]
    """For this Python."""
    environment: dict[str, str]
    health_path: str
    log: Path

    @property
    def lock(self) -> Path:
        """Held for as long as any process of it runs."""
        return self.log.with_suffix(".lock")

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


def dagster(lake: Lake, port: int) -> Service:
    log = lake.cache / "dagster.log"
    arguments = ["-m", "dagster", "dev", "--module-name", instance.CODE_LOCATION]
    arguments += ["--host", HOST, "--port", str(port)]
    environment = _environment(lake) | {"DAGSTER_HOME": str(instance.home(lake))}
    return Service("Dagster", port, "--dagster-port", arguments, environment, "/server_info", log)


def dashboard(lake: Lake, port: int, dagster_url: str) -> Service:
    app = Path(perflake.__file__).parent / "ui" / "app.py"
    arguments = ["-m", "streamlit", "run", str(app), "--server.address", HOST]
    arguments += ["--server.port", str(port), "--browser.gatherUsageStats", "false"]
    # So that no web page can reach it through a name of its own that resolves to this machine.
    arguments += ["--server.allowedHosts", HOST, "--server.allowedHosts", "localhost"]
    # Behind a proxy, browsers know Dagster by another address than its own.
    linked = os.environ.get("PERFLAKE_DAGSTER_URL") or dagster_url
    # Each visit runs in a new thread, and glibc would keep freed memory for each of them.
    arenas = os.environ.get("MALLOC_ARENA_MAX", "2")
    environment = _environment(lake) | {"PERFLAKE_DAGSTER_URL": linked, "MALLOC_ARENA_MAX": arenas}
    log = lake.cache / "dashboard.log"
    return Service(
        "The dashboard", port, "--ui-port", arguments, environment, "/_stcore/health", log
    )


def _environment(lake: Lake) -> dict[str, str]:
    settings.load(lake)
    config = settings.find(lake)
    # A bucket's own file is left for each step to fetch, so that it sees a change.
    is_pinned = config and not (lake.is_in_a_bucket and config.parent == lake.root)
    return {"PERFLAKE_LAKE": lake.address} | ({"PERFLAKE_CONFIG": str(config)} if is_pinned else {})


@contextmanager
def running(lake: Lake, *services: Service) -> Iterator[dict[subprocess.Popen[bytes], Service]]:
    """Yields once all answer. When the block ends, so has every process that they started."""
    with ExitStack() as held:
        for service in services:
            _wait_until_stopped(service)
            held.enter_context(_reserved(service))
    with instance.open_instance(lake) as dagster_instance:
        recovery.mark_dead_runs(dagster_instance, nothing_is_starting=True)
    processes: dict[subprocess.Popen[bytes], Service] = {}
    try:
        for service in services:
            service.log.parent.mkdir(exist_ok=True)
            with service.log.open("wb") as log:
                guarded = [sys.executable, "-m", guard.__name__, str(service.lock)]
                process = subprocess.Popen(
                    [*guarded, sys.executable, *service.arguments],
                    env=os.environ | service.environment,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,  # so that all it starts can be found, even if orphaned
                )
            processes[process] = service
        for process, service in processes.items():
            _wait_until_serving(process, service)
        yield processes
    finally:
        _stop(processes)


def _wait_until_stopped(service: Service) -> None:
    """After `kill -9` of an earlier `perflake up`, its services may still be stopping."""
    try:
        with FileLock(service.lock, timeout=guard.STOP_S + 5):
            return
    except Timeout:
        raise PerflakeError(f"{service.name} is running for this lake already.") from None


def _reserved(service: Service) -> socket.socket:
    try:
        return socket.create_server((HOST, service.port))
    except OSError as error:
        words = f"Port {service.port} cannot be used ({os.strerror(error.errno or 0)})."
        raise PerflakeError(f"{words} Choose another with {service.port_option}.") from None


def _wait_until_serving(process: subprocess.Popen[bytes], service: Service) -> None:
    deadline = time.monotonic() + _START_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if httpx.get(service.url + service.health_path, trust_env=False).is_success:
                return
        time.sleep(0.5)
    raise PerflakeError(f"{service.name} did not start. Its log is {service.log}.")


def _stop(processes: Collection[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        assert process.stdin
        process.stdin.close()
    for process in processes:
        process.wait()
