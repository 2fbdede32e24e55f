"""Runs one service, and stops every process of it when `perflake up` ends, even by `kill -9`.

Its arguments are a lock to hold until then, and the command. It learns of the end from its standard
input, a pipe that the operating system closes however `perflake up` ends.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil
from filelock import FileLock

STOP_S = 15


def _family() -> set[psutil.Process]:
    """The other processes of this session, orphans included, and all that they have started."""
    found = set()
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                found.update([process, *process.children(recursive=True)])
    return found - {psutil.Process()}


def _stop() -> None:
    """Ask, then insist: `dagster dev` can outlive a signal. A run that dies publishes nothing."""
    family = _family()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.killpg(0, signal.SIGINT)
    psutil.wait_procs(family, timeout=STOP_S)
    survivors = family | _family()
    for survivor in survivors:
        with suppress(psutil.Error):
            survivor.kill()
    psutil.wait_procs(survivors, timeout=2)


def main(lock: str, *command: str) -> None:
    ended = threading.Event()

    def when(happened: Callable[[], object]) -> None:
        happened()
        ended.set()

    with FileLock(lock):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` has it ignored.
        signal.signal(signal.SIGTERM, lambda *_: ended.set())
        service = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        for happened in (service.wait, lambda: os.read(sys.stdin.fileno(), 1)):
            threading.Thread(target=when, args=(happened,), daemon=True).start()
        ended.wait()
        _stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
