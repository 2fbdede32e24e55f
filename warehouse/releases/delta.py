"""The Delta log of each table, which lets other engines read the same parts.

Deletion vectors and column mapping stay off: the warehouse reads the parts directly.
"""

import json
import time
from pathlib import Path

from deltalake import DeltaTable, Schema
from deltalake.exceptions import DeltaError
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from perflake.warehouse.catalog.relation import SqlType
from perflake.warehouse.releases.manifests import Table
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake

_TYPES: dict[SqlType, object] = {
    "VARCHAR": "string",
    "BIGINT": "long",
    "DOUBLE": "double",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIMESTAMPTZ": "timestamp",
    "VARCHAR[]": {"type": "array", "elementType": "string", "containsNull": True},
}

# Releases pin old versions for as long as they are retained, so the log must never be trimmed.
_PROPERTIES = {"delta.enableExpiredLogCleanup": "false"}


def _schema(table: Table) -> Schema:
    fields = [
        {"name": name, "type": _TYPES[sql_type], "nullable": True, "metadata": {}}
        for name, sql_type in table.columns.items()
    ]
    return Schema.from_json(json.dumps({"type": "struct", "fields": fields}))


def open_table(lake: Lake, name: str, version: int | None = None) -> DeltaTable:
    return DeltaTable(lake.table(name).as_uri(), version=version)


def exists(lake: Lake, name: str) -> bool:
    return any((lake.table(name) / "_delta_log").glob("*.json"))


def listed_parts(delta: DeltaTable) -> set[str]:
    return {uri.rsplit("/", 1)[-1] for uri in delta.file_uris()}


def bring_to(lake: Lake, name: str, table: Table) -> int:
    """Commit whatever makes the Delta table equal `table`, from any state. Returns its version."""
    folder, schema = lake.table(name), _schema(table)

    def add(part: str) -> AddAction:
        stat = (folder / part).stat()
        stats = json.dumps({"numRecords": table.parts[part]})
        return AddAction(part, stat.st_size, {}, int(stat.st_mtime * 1000), True, stats)

    if not exists(lake, name):
        folder.mkdir(parents=True, exist_ok=True)
        actions = [add(part) for part in table.parts]
        create_table_with_add_actions(folder.as_uri(), schema, actions, configuration=_PROPERTIES)
        return _flushed(folder, 0)

    delta = open_table(lake, name)
    if delta.schema() != schema:
        delta.create_write_transaction([], "overwrite", schema)
        delta = open_table(lake, name)
        _flushed(folder, delta.version())
    listed, now_ms = listed_parts(delta), int(time.time() * 1000)
    changes: list[AddAction | RemoveAction] = [
        *(add(part) for part in table.parts if part not in listed),
        *(RemoveAction(part, True, now_ms) for part in listed - table.parts.keys()),
    ]
    if changes:
        delta.create_write_transaction(changes, "append", schema)
        delta = open_table(lake, name)
    return _flushed(folder, delta.version())


def roll_back(lake: Lake, name: str, published: Table | None) -> None:
    """Undo commits that no release pins."""
    try:
        unlisted = Table(_columns(open_table(lake, name)), {})
        bring_to(lake, name, published or unlisted)
    except DeltaError:
        # A power cut tore a commit, so the log cannot be read to commit its reverse.
        last = published.version if published and published.version is not None else -1
        log = lake.table(name) / "_delta_log"
        (log / "_last_checkpoint").unlink(missing_ok=True)
        for path in sorted(log.iterdir(), reverse=True):
            if path.name[:20].isdecimal() and int(path.name[:20]) > last:
                path.unlink()
        if published:
            bring_to(lake, name, published)


def _columns(delta: DeltaTable) -> dict[str, SqlType]:
    fields = json.loads(delta.schema().to_json())["fields"]
    return {f["name"]: next(t for t in _TYPES if _TYPES[t] == f["type"]) for f in fields}


def _flushed(folder: Path, version: int) -> int:
    atomic.flush(folder / "_delta_log" / f"{version:020d}.json")
    atomic.flush(folder / "_delta_log")
    return version
