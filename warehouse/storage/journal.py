"""The journal: an append-only record of what happens without a release, as JSON lines."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.storage import locks
from perflake.warehouse.storage.lake import Lake


def path_of(lake: Lake, relation: Relation) -> Path:
    return lake.journal / f"{relation.name.removeprefix('journal.')}.jsonl"


def append(
    lake: Lake,
    relation: Relation,
    entries: Iterable[Mapping[str, Any]],
    dagster_run_id: str | None = None,
) -> None:
    stamp = {"logged_at": datetime.now(UTC).isoformat(), "dagster_run_id": dagster_run_id}
    lines = "".join(json.dumps(stamp | dict(entry)) + "\n" for entry in entries)
    lake.journal.mkdir(exist_ok=True)
    with locks.hold(lake, "journal"):
        append_lines(path_of(lake, relation), lines)


def read(lake: Lake, relation: Relation, dagster_run_id: str = "") -> list[dict[str, Any]]:
    """The entries in order, or only one run's. A line that a crash tore is passed over."""
    path, entries = path_of(lake, relation), []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        if dagster_run_id.encode() in line:
            with suppress(ValueError):
                entries.append(json.loads(line))
    return entries


def append_lines(path: Path, lines: str) -> None:
    with path.open("a+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":  # a crash tore the last line, which must not take the next
                lines = "\n" + lines
        file.write(lines.encode())
