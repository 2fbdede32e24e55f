"""Starting and stopping the Dagster UI and daemon."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from perflake.pipelines import instance
from perflake.warehouse import settings
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.store.lake import Lake

HOST = "127.0.0.1"

_START_S = 180
_STOP_S = 15


def log_path(lake: Lake) -> Path:
    return lake.cache / "dagster.log"


@contextmanager
def dagster(lake: Lake, port: int) -> Iterator[subprocess.Popen[bytes]]:
    """Yields once the UI answers. When the block ends, so has every process that it started."""
    _require_free(port)
    settings.load(lake)
    instance.open_instance(lake).dispose()
    environment = {"DAGSTER_HOME": str(instance.home(lake)), "PERFLAKE_LAKE": str(lake.root)}
    if config := settings.find(lake):
        environment["PERFLAKE_CONFIG"] = str(config)
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", instance.CODE_LOCATION]
    lake.cache.mkdir(exist_ok=True)
    with log_path(lake).open("wb") as log:
        process = subprocess.Popen(
            [*command, "--host", HOST, "--port", str(port)],
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # so that all it starts can be found, even once orphaned
        )
    try:
        _wait_until_serving(process, port, log_path(lake))
        yield process
    finally:
        _stop(process)


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        words = f"Port {port} cannot be used ({os.strerror(error.errno or 0)})."
        raise PerflakeError(f"{words} Choose another with --dagster-port.") from None


def _wait_until_serving(process: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if httpx.get(f"http://{HOST}:{port}/server_info", trust_env=False).is_success:
                return
        time.sleep(0.5)
    raise PerflakeError(f"Dagster did not start. Its log is {log}.")


def _family(leader: int) -> set[psutil.Process]:
    found = set()
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader:
                found.update([process, *process.children(recursive=True)])
    return found


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ask, then insist: `dagster dev` can outlive a signal. A run that dies publishes nothing."""
    family = _family(process.pid)
    process.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_STOP_S)
    for survivor in family | _family(process.pid):
        with suppress(psutil.Error):
            survivor.kill()
    process.wait()
    psutil.wait_procs(family, timeout=2)
