"""The size limit on the parts and raw files that this machine keeps of a bucket.

The least lately used go first. While a process may be reading, those of the last minutes stay even
over the limit, and the last process to end trims the rest.
"""

import atexit
import fcntl
import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from perflake.warehouse.errors import UsageError
from perflake.warehouse.storage import locks, staging
from perflake.warehouse.storage.lake import Lake

LIMIT_VARIABLE = "PERFLAKE_CACHE_GB"

_DEFAULT_GB = "10"
_IN_USE_S = 600
_NOTED_EVERY_S = 60

# The lakes that this process has added files to, each with when it last trimmed them.
_grown: dict[Lake, float] = {}


def limit_bytes() -> float:
    stated = os.environ.get(LIMIT_VARIABLE) or _DEFAULT_GB
    with suppress(ValueError):
        if float(stated) >= 0:
            return float(stated) * 1e9
    raise UsageError(f"{LIMIT_VARIABLE} must be a number of gigabytes, but is {stated!r}.")


def note_use(lake: Lake, paths: Iterable[Path]) -> None:
    if not lake.is_in_a_bucket:
        return
    _join(lake)
    for path in paths:
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _NOTED_EVERY_S:
                os.utime(path)


def note_growth(lake: Lake) -> None:
    if lake.is_in_a_bucket:
        _join(lake)
        _grown.setdefault(lake, time.time())


def trim_if_grown(lake: Lake) -> None:
    """For a process that lives long, such as the dashboard."""
    if time.time() - _grown.get(lake, math.inf) > _NOTED_EVERY_S:
        _grown[lake] = time.time()
        trim(lake, _IN_USE_S)


def leave_untrimmed(lake: Lake) -> bool:
    """For a process that has fetched files for another program. False if they are too many."""
    trim(lake, _IN_USE_S)
    _grown.pop(lake, None)
    return sum(size for _, size, _ in _files(lake)) <= limit_bytes()


def _files(lake: Lake) -> list[tuple[float, int, Path]]:
    """With when each was last used, and its size."""
    files = []
    for path in (*lake.tables.glob("*/*/*"), *lake.raw.glob("*/*")):
        with suppress(FileNotFoundError):
            stat = path.stat()
            files.append((stat.st_mtime, stat.st_size, path))
    return files


def trim(lake: Lake, in_use_s: float) -> None:
    """What is staged or being written always stays, since the bucket does not have it yet."""
    spared_from = min([time.time() - in_use_s, *locks.running_since(lake)])
    files = _files(lake)
    if (excess := sum(size for _, size, _ in files) - limit_bytes()) <= 0:
        return
    staged = staging.needed(lake)
    for used_at, size, path in sorted(files):
        if excess > 0 and used_at < spared_from and path.name not in staged:
            path.unlink(missing_ok=True)
            excess -= size


@cache
def _join(lake: Lake) -> None:
    """Hold a shared lock until this process ends, which tells the others that it may be reading."""
    limit_bytes()
    lake.locks.mkdir(parents=True, exist_ok=True)
    lock = os.open(lake.locks / "cache", os.O_RDWR | os.O_CREAT)
    fcntl.flock(lock, fcntl.LOCK_SH)
    atexit.register(_leave, lake, lock)


def _leave(lake: Lake, lock: int) -> None:
    if lake not in _grown:
        return
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        trim(lake, _IN_USE_S)
    else:
        trim(lake, 0)
