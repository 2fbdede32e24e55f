"""The journal: an append-only record of what happens without a release, as JSON lines.

Each of its relations is one file in this machine's folder. A bucket cannot append, so there each
append is a segment of its own, and the file is made from the segments.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import json
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perflake.warehouse.storage import atomic, locks
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import each

if TYPE_CHECKING:
    from perflake.warehouse.catalog.relation import Relation

_UP_TO_THE_TIME = len('{"logged_at": "2026-01-01T00:00:00.000000')


def path_of(lake: Lake, name: str) -> Path:
    return lake.root / f"{_folder(name)}.jsonl"


def _folder(name: str) -> str:
    return name.replace(".", "/")


def append(
    lake: Lake,
    relation: "Relation",
    entries: Iterable[Mapping[str, Any]],
    dagster_run_id: str | None = None,
) -> None:
    stamp = {"logged_at": datetime.now(UTC).isoformat(), "dagster_run_id": dagster_run_id}
    add(lake, relation.name, "".join(json.dumps(stamp | dict(e)) + "\n" for e in entries))


def add(lake: Lake, name: str, lines: str) -> None:
    path = path_of(lake, name)
    lake.journal.mkdir(exist_ok=True)
    with locks.hold(lake, "journal"):
        if lines and lake.is_in_a_bucket:
            key = _put_segment(lake, name, lines.encode())
            append_lines(path, lines)
            append_lines(_seen(path), f"{key}\n")
        else:
            append_lines(path, lines)


def read(lake: Lake, relation: "Relation", dagster_run_id: str = "") -> list[dict[str, Any]]:
    """The entries in order, or those of a run on this machine. A torn line is passed over."""
    name, entries = relation.name, []
    for line in _lines(path_of(lake, name)) if dagster_run_id else lines_of(lake, name):
        if dagster_run_id.encode() in line:
            with suppress(ValueError):
                entries.append(json.loads(line))
    return entries


def lines_of(lake: Lake, name: str) -> list[bytes]:
    return _lines(up_to_date(lake, name))


def up_to_date(lake: Lake, name: str) -> Path:
    """The relation's file, with what other machines have appended."""
    if lake.is_in_a_bucket:
        with locks.hold(lake, "journal"):
            _fetch_segments(lake, name)
    return path_of(lake, name)


def merge_segments(lake: Lake, name: str) -> None:
    """Make one of many, so that a new machine has few to fetch."""
    if not lake.is_in_a_bucket:
        return
    with locks.hold(lake, "journal"):
        if len(keys := _fetch_segments(lake, name)) > 1:
            # It sorts after the others, so a listing that finds those gone goes on to find it.
            _put_segment(lake, name, path_of(lake, name).read_bytes(), "merged-")
            with suppress(OSError):  # Lines that stand twice are read once.
                lake.store.delete(keys)


def _put_segment(lake: Lake, name: str, lines: bytes, kind: str = "") -> str:
    key = f"{_folder(name)}/{kind}{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex}.jsonl"
    lake.store.put(key, lines)
    return key


def _fetch_segments(lake: Lake, name: str) -> list[str]:
    """Returns the segments that the file is now made of."""
    path = path_of(lake, name)
    seen = {key.decode() for key in _lines(_seen(path))} if path.exists() else set()
    while True:
        keys = [entry.key for entry in lake.store.list(_folder(name))]
        if seen == {*keys}:
            return keys
        has_only_grown = seen <= {*keys}
        segments = each(lake.store.get, {*keys} - seen if has_only_grown else keys)
        if None not in segments:  # Otherwise they were merged a moment ago.
            break
    lines = _lines(path) if has_only_grown else []
    lines += (line for segment in segments if segment for line in segment.splitlines())
    in_order = sorted(dict.fromkeys(lines), key=lambda line: line[:_UP_TO_THE_TIME])
    atomic.write(path, b"".join(line + b"\n" for line in in_order))
    atomic.write(_seen(path), "".join(f"{key}\n" for key in keys).encode())
    return keys


def _seen(path: Path) -> Path:
    return path.with_suffix(".segments")


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.exists() else []


def append_lines(path: Path, lines: str) -> None:
    with path.open("a+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":  # a crash tore the last line, which must not take the next
                lines = "\n" + lines
        file.write(lines.encode())
