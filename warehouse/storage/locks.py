"""Locks among the processes of one machine. The operating system frees them when their holder dies.

Nothing rests on them between the machines that share a bucket.
"""

import fcntl
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from perflake.warehouse.storage.lake import Lake

# write:   held to derive and commit a release, and while gc deletes.
# swap:    held to build and replace warehouse.duckdb.
# journal: held to append to it, or to bring this machine's copy up to date.
# staging: held to replace a record of what is staged.
# checks:  held to bring the failing checks up to date.
# dagster: held while Dagster sets up its storage.
Name = Literal["write", "swap", "journal", "staging", "checks", "dagster"]


@contextmanager
def hold(lake: Lake, name: Name, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    lake.locks.mkdir(exist_ok=True)
    lock = FileLock(lake.locks / name, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def running(lake: Lake) -> Iterator[None]:
    """Tell gc that raw files or parts are being added, which nothing lists yet."""
    lake.locks.mkdir(exist_ok=True)
    # The start is in the name, a little early: file times come from a coarser clock.
    path = lake.locks / f"running-{int(time.time()) - 1}-{uuid.uuid4().hex}"
    try:
        with FileLock(path, thread_local=False):
            yield
    finally:
        path.unlink(missing_ok=True)


def running_since(lake: Lake) -> Iterator[float]:
    """When each of the steps that are now `running` began."""
    for path in lake.locks.glob("running-*"):
        try:
            with FileLock(path, blocking=False):
                path.unlink(missing_ok=True)  # its holder has died
        except Timeout:
            yield float(path.name.split("-")[1])


def of_sweep(lake: Lake, sweep: str) -> Path:
    """The lock that a sweep holds while it runs. `sweep` is its key, or an id that ends in that."""
    return lake.locks / f"sweep-{sweep.rpartition('-')[2]}"


def of_endpoint(lake: Lake, url: str) -> FileLock:
    """Held while a server is measured, since two loads would measure each other."""
    lake.locks.mkdir(exist_ok=True)
    path = lake.locks / f"endpoint-{uuid.uuid5(uuid.NAMESPACE_URL, url).hex}"
    return FileLock(path, blocking=False, thread_local=False)


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as lock:
            # A shared lock needs no right to write, and two readers do not see each other.
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
