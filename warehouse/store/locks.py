"""The lake's locks. The operating system frees them when their holder dies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from filelock import FileLock, Timeout

from perflake.warehouse.store.lake import Lake

# write:   held from reading the newest release until the next one is published.
# swap:    held briefly to add a manifest or a tag and replace warehouse.duckdb.
# journal: held to append to it.
# dagster: held while Dagster sets up its storage.
Name = Literal["write", "swap", "journal", "dagster"]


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
