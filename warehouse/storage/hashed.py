"""Files that are named after their hash: raw files, parts, and the spare copies of parts.

They are written to this machine's folder and read from it. With a bucket, a commit uploads those
that its release needs, and a read downloads those that are not here. No read gets a file whose
bytes are not the ones that were written.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from perflake.warehouse.errors import Damaged, Lost
from perflake.warehouse.storage import atomic, cache
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import each

FOLDERS = ("tables", "raw", "spares")
REBUILT = "rebuilt"
"""The hashes of parts that a repair made again, with the same rows but other bytes."""
LOST = "lost"
"""The hashes of raw files whose loss was accepted."""

_MISSING, _ALTERED = "is missing", "does not match its hash"

# The files that this process has hashed, each with its state then, so that it does so once.
_intact: dict[Path, tuple[int, ...]] = {}


def sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def table_folder(table: str) -> str:
    return f"tables/{table.replace('.', '/', 1)}"


def part_key(table: str, part: str) -> str:
    return f"{table_folder(table)}/{part}"


def spare_key(part: str) -> str:
    return f"spares/{hash_in(part)}"


def raw_key(sha256: str) -> str:
    return f"raw/{sha256[:2]}/{sha256}"


def hash_in(key: str) -> str:
    return key.rpartition("/")[2].removesuffix(".parquet")


def write(lake: Lake, key: str, data: bytes | memoryview) -> None:
    """Write a file into this machine's folder, unless it is there already."""
    path = lake.root / key
    cache.note_growth(lake)
    if is_here(lake, key):
        os.utime(path)  # gc spares what was written lately
    else:
        atomic.write(path, data)
    _intact[path] = _state(path)


def of_table(lake: Lake, table: str, parts: Iterable[str]) -> list[Path]:
    return checked(lake, [part_key(table, part) for part in parts])


def checked(lake: Lake, keys: list[str]) -> list[Path]:
    """The files on this machine, each with the right bytes."""
    paths = [lake.root / key for key in keys]

    def bring(key: str) -> None:
        if not is_here(lake, key):
            write(lake, key, stored(lake, key))

    cache.note_use(lake, paths)
    if due := [key for key, path in zip(keys, paths, strict=True) if not _is_known(path)]:
        each(bring, due)
        cache.note_use(lake, paths)
        cache.trim_if_grown(lake)
    return paths


def stored(lake: Lake, key: str) -> bytes:
    """The bytes as the lake's store has them, whatever this machine has cached."""
    if (data := lake.store.get(key)) is None:
        is_accepted = lake.store.get(f"{LOST}/{hash_in(key)}") is not None
        raise (Lost if is_accepted else Damaged)(f"{lake.address}/{key}", _MISSING)
    if not _is_right(lake, key, sha256(data)):
        raise Damaged(f"{lake.address}/{key}", _ALTERED)
    return data


def local(lake: Lake, key: str) -> bytes | None:
    """The bytes in this machine's folder, if they are right."""
    return (lake.root / key).read_bytes() if is_here(lake, key) else None


def upload(lake: Lake, key: str, of: str | None = None) -> None:
    """See that the store has a file, with the bytes of the key `of` if that is another."""
    if lake.store.size(key) is None:
        with suppress(Lost):
            lake.store.put(key, local(lake, of or key) or stored(lake, of or key))


def replace(lake: Lake, key: str, data: bytes) -> None:
    """Put a repaired file into the store. Its name stays, since releases list it."""
    if not _is_right(lake, key, digest := sha256(data)):
        lake.store.put(f"{REBUILT}/{hash_in(key)}/{digest}", b"")
    lake.store.put(key, data)


def give_up(lake: Lake, key: str) -> None:
    """Record that a raw file is lost, so that it stops no verification, copy or restore."""
    lake.store.put(f"{LOST}/{hash_in(key)}", b"")
    lake.store.delete([key])


def _is_right(lake: Lake, key: str, digest: str) -> bool:
    name = hash_in(key)
    return digest.startswith(name) or lake.store.get(f"{REBUILT}/{name}/{digest}") is not None


def is_here(lake: Lake, key: str) -> bool:
    path = lake.root / key
    if _is_known(path):
        return True
    with suppress(FileNotFoundError), path.open("rb") as file:
        state = _state(path)
        if _is_right(lake, key, hashlib.file_digest(file, "sha256").hexdigest()):
            _intact[path] = state
            return True
    return False


def _is_known(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return _intact.get(path) == _state(path)
    return False


def _state(path: Path) -> tuple[int, ...]:
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
