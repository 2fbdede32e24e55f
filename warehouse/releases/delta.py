"""The Delta log of each table, which lets other engines read the same parts.

A log follows from the manifests: each commit is written after its release, and anyone who writes
it gets the same bytes. So no engine sees rows that were never published, and writers that race
cannot tangle a log. A Delta library would choose versions itself, which is why none writes here.
Deletion vectors and column mapping stay off, because the warehouse reads the parts directly.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.storage import hashed
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import each

if TYPE_CHECKING:
    from perflake.warehouse.catalog.relation import SqlType

_TYPES: dict["SqlType", object] = {
    "VARCHAR": "string",
    "BIGINT": "long",
    "DOUBLE": "double",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIMESTAMPTZ": "timestamp",
    "VARCHAR[]": {"type": "array", "elementType": "string", "containsNull": True},
    "BIGINT[]": {"type": "array", "elementType": "long", "containsNull": True},
    "MAP(VARCHAR, VARCHAR)": {
        "type": "map",
        "keyType": "string",
        "valueType": "string",
        "valueContainsNull": True,
    },
}

# Releases pin old versions for as long as they are retained, so the log must never be trimmed.
_PROPERTIES = {"delta.enableExpiredLogCleanup": "false"}


_PROTOCOL = {"minReaderVersion": 1, "minWriterVersion": 2}
_COMMIT = re.compile(r"/_delta_log/(\d{20})\.json$")
_NO_TABLE = Table({}, {})


def log_folder(name: str) -> str:
    return f"{hashed.table_folder(name)}/_delta_log"


def commit_key(name: str, version: int) -> str:
    return f"{log_folder(name)}/{version:020d}.json"


def logged_tables(lake: Lake) -> set[str]:
    keys = (entry.key for entry in lake.store.list("tables") if "/_delta_log/" in entry.key)
    return {".".join(key.split("/")[1:3]) for key in keys}


def pinned(lake: Lake, release: Release, tables: Mapping[str, Table]) -> Release:
    """`release` with other tables, and the Delta version that each is to have."""
    before = release.tables

    def version_of(name: str) -> int:
        old, new = before.get(name, _NO_TABLE), tables.get(name, _NO_TABLE)
        if old.version is not None and (old.columns, old.parts) == (new.columns, new.parts):
            return old.version
        # A log may go on beyond its pinned version: in format 1, or if the table was dropped.
        known = -1 if old.version is None else old.version
        later = lake.store.list(log_folder(name), commit_key(name, known) if known > 0 else None)
        return 1 + max([known, *(int(m[1]) for e in later if (m := _COMMIT.search(e.key)))])

    names = sorted({*before, *tables})
    versions = dict(zip(names, each(version_of, names), strict=True))
    return replace(
        release,
        tables={name: replace(table, version=versions[name]) for name, table in tables.items()},
        emptied={name: versions[name] for name in names if name not in tables},
    )


def write_commits(lake: Lake, base: Release, release: Release) -> None:
    """Bring the logs from one release to the next. Doing it twice does no harm."""

    def write(name: str, table: Table) -> None:
        before = base.tables.get(name, _NO_TABLE)
        if table.version is not None and table.version != before.version:
            data = _commit(name, before, table, release, lake.store.size, lambda: _id(lake, name))
            lake.store.put(commit_key(name, table.version), data)

    each(lambda pair: write(*pair), _states(base, release).items())


def rebuild(lake: Lake, names: Iterable[str]) -> None:
    """Write some tables' logs anew, from the manifests."""
    # They are listed first, so that what another writer adds meanwhile is not taken for a stray.
    there = {name: lake.store.list(log_folder(name)) for name in names}
    releases = list(manifests.salvaged(lake))
    for name, entries in there.items():
        sizes = {e.key: e.size for e in lake.store.list(hashed.table_folder(name))}
        commits = dict(_all_commits(name, releases, sizes.get, _id(lake, name)))
        lake.store.delete([entry.key for entry in entries if entry.key not in commits])
        each(lambda pair: lake.store.put(*pair), commits.items())


def _all_commits(
    name: str, releases: Iterable[Release], size_of: Callable[[str], int | None], id: str
) -> Iterator[tuple[str, bytes]]:
    base, before, version = manifests.BEFORE_FIRST, _NO_TABLE, 0
    for release in releases:
        table = _states(base, release).get(name)
        base = release
        if table is None:
            continue
        last = version if table.version is None else table.version
        # No release pins the versions between, so they may as well be the same as the last.
        while version <= last:
            step = replace(table, version=version)
            data = _commit(name, before, step, release, size_of, lambda: id)
            yield commit_key(name, version), data
            before, version = step, version + 1


def _states(base: Release, release: Release) -> dict[str, Table]:
    """A dropped table is an empty one. Format 1 did not note the version that emptied it."""
    dropped = {
        name: Table(table.columns, {}, version=release.emptied.get(name))
        for name, table in base.tables.items()
    }
    return dropped | release.tables


def _commit(
    name: str,
    before: Table,
    table: Table,
    release: Release,
    size_of: Callable[[str], int | None],
    id_of: Callable[[], str],
) -> bytes:
    now = int(release.created_at.timestamp() * 1000)
    about = {"timestamp": now, "operation": "WRITE", "userMetadata": f"release {release.number}"}
    actions: list[dict[str, Any]] = [{"commitInfo": about}]
    if table.version == 0:
        actions.append({"protocol": _PROTOCOL})
    if list(table.columns.items()) != list(before.columns.items()):
        actions.append({"metaData": _metadata(table, id_of())})
    for part in sorted(before.parts.keys() - table.parts.keys()):
        actions.append({"remove": {"path": part, "deletionTimestamp": now, "dataChange": True}})
    for part in sorted(table.parts.keys() - before.parts.keys()):
        added = {
            "path": part,
            "partitionValues": {},
            "size": size_of(hashed.part_key(name, part)) or 0,  # gc may have deleted it
            "modificationTime": now,
            "dataChange": True,
            "stats": json.dumps({"numRecords": table.parts[part]}),
        }
        actions.append({"add": added})
    return "".join(json.dumps(action) + "\n" for action in actions).encode()


def _metadata(table: Table, id: str) -> dict[str, Any]:
    fields = [
        {"name": name, "type": _TYPES[sql_type], "nullable": True, "metadata": {}}
        for name, sql_type in table.columns.items()
    ]
    return {
        "id": id,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": _PROPERTIES,
    }


def _id(lake: Lake, name: str) -> str:
    """A table keeps the id of its first commit."""
    with suppress(ValueError, KeyError, TypeError):
        for line in (lake.store.get(commit_key(name, 0)) or b"").splitlines():
            if "metaData" in (action := json.loads(line)):
                return str(action["metaData"]["id"])
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"perflake:{name}"))


def difference(lake: Lake, name: str, versions: Mapping[int, Table]) -> str | None:
    """Where the log would give other engines something else than the releases that pin it."""
    sizes = {e.key.rpartition("/")[2]: e.size for e in lake.store.list(hashed.table_folder(name))}
    logs = each(lake.store.get, (commit_key(name, v) for v in range(max(versions) + 1)))
    files: dict[str, tuple[int, int]] = {}
    schema = protocol = None
    for version, log in enumerate(logs):
        if log is None:
            return f"lacks version {version}"
        try:
            for action in map(json.loads, log.splitlines()):
                [(kind, its)] = action.items()
                if kind == "add":
                    files[its["path"]] = its["size"], json.loads(its["stats"])["numRecords"]
                elif kind == "remove":
                    del files[its["path"]]
                elif kind == "metaData":
                    schema = json.loads(its["schemaString"])
                elif kind == "protocol":
                    protocol = its
        except (ValueError, KeyError, TypeError, AttributeError):
            return f"cannot be read at version {version}"
        if table := versions.get(version):
            # A part that is itself missing is reported as that.
            listed = {p: (sizes.get(p, files.get(p, (0,))[0]), n) for p, n in table.parts.items()}
            expected = json.loads(_metadata(table, "")["schemaString"])
            if (files, schema, protocol) != (listed, expected, _PROTOCOL):
                return f"differs from its release at version {version}"
    return None
