"""Checking that everything a lake's releases name is there, and is what it was.

It reads the store itself, so what this machine has cached hides nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial

import duckdb

from perflake.warehouse import sql
from perflake.warehouse.catalog.relations.tables import FILES, TABLES
from perflake.warehouse.errors import Damaged, Lost
from perflake.warehouse.releases import checkpoints, connect, delta, finish, manifests, needs, refs
from perflake.warehouse.releases.manifests import MANIFESTS, Release, Table
from perflake.warehouse.releases.refs import REFS, Refs
from perflake.warehouse.storage import hashed, numbered, staging
from perflake.warehouse.storage.lake import FORMAT, Lake
from perflake.warehouse.storage.numbered import Series
from perflake.warehouse.storage.store import each


@dataclass
class Verification:
    lake: Lake
    releases: list[Release] = field(default_factory=list)
    """Those that are retained, and whose manifest or its copy can be read."""
    problems: dict[str, str] = field(default_factory=dict)
    """By the key of the file."""
    affected: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The releases that need each file."""

    def rows(self) -> list[dict[str, object]]:
        return [
            {"path": key, "problem": f"it {problem}", "releases": self.affected.get(key, [])}
            for key, problem in sorted(self.problems.items())
        ]

    def check(self, keys: Iterable[str], read: Callable[[Lake, str], object]) -> None:
        def one(key: str) -> None:
            try:
                with suppress(Lost):
                    read(self.lake, key)
            except Damaged as damage:
                self.problems[key] = damage.problem

        each(one, keys)


def verify(lake: Lake) -> Verification:
    found, newest = Verification(lake), connect.highest_number(lake)
    with suppress(Damaged):
        finish.try_to(lake, manifests.load(lake, newest))
    known = Refs()
    if number := REFS.newest(lake):
        _check_series(found, REFS, [number], number)
    with suppress(Damaged):
        known = refs.load(lake)
    if not found.problems:  # Otherwise it is not known which releases are retained.
        last = max([newest, *known.tags.values()])
        retained = [number for number in range(1, last + 1) if not known.is_expired(number)]
        _check_series(found, MANIFESTS, retained, newest)
        found.releases = list(manifests.salvaged(lake, retained))
        _check_files(found)
        _check_logs(found)
        _check_staged(found)
    if not found.problems:
        _check_database(found)
    return found


def _check_series(found: Verification, series: Series, numbers: list[int], newest: int) -> None:
    """The newest may have no copy yet, and those of format 1 have none."""
    has_copies = found.lake.marker().format == FORMAT
    copied = (n for n in numbers if has_copies and (n < newest or series.has_copy(found.lake, n)))
    keys = {series.key(n): n for n in numbers} | {series.copy_key(n): n for n in copied}
    found.check(keys, numbered.read)
    if series is MANIFESTS:
        found.affected.update({key: [number] for key, number in keys.items()})


def _check_files(found: Verification) -> None:
    lake, has_spares = found.lake, found.lake.marker().format == FORMAT

    @cache
    def raw_files(ledger: str) -> set[str]:
        return needs.raw_files_if_known(lake, [ledger])  # The ledger's own damage is reported.

    keys: set[str] = set()
    for release in found.releases:
        its = needs.of_parts(release.tables).union(
            needs.spares(release.tables) if has_spares else (),
            *map(raw_files, release.tables[FILES.name].parts),
        )
        for key in its:
            found.affected[key].append(release.number)
        keys |= its
    found.check(keys, hashed.stored)


def _check_logs(found: Verification) -> None:
    lake = found.lake
    pinned: dict[str, dict[int, Table]] = defaultdict(dict)
    for release in found.releases:
        # A writer may be at the newest release's commits right now.
        is_newest = release is found.releases[-1] and lake.marker().format == FORMAT
        if is_newest and not MANIFESTS.has_copy(lake, release.number):
            continue
        for name, table in release.tables.items():
            pinned[name][table.version or 0] = table
    for name, versions in pinned.items():
        if problem := (
            delta.difference(lake, name, versions) or checkpoints.difference(lake, name, versions)
        ):
            found.problems[delta.log_folder(name)] = problem


def _check_staged(found: Verification) -> None:
    """A damaged part that waits for a release would stop every ingest."""
    lake, is_here = found.lake, partial(hashed.is_here, found.lake)
    places = (*lake.tables.glob("*/*/*.parquet"), *lake.raw.glob("*/*"))
    keys = {path.name: path.relative_to(lake.root).as_posix() for path in places}
    for record, names in staging.needs_by_record(lake).items():
        if not all(name in keys and is_here(keys[name]) for name in names):
            found.problems[record.relative_to(lake.root).as_posix()] = "names a damaged file"


def _check_database(found: Verification) -> None:
    key = found.lake.database.name
    try:
        with connect.connect(found.lake) as connection:
            [(number,)] = connection.execute("select release from lineage.lake").fetchall()
            tables = manifests.load(found.lake, number).tables
            native = "select schema_name || '.' || table_name from duckdb_tables()"
            for (name,) in connection.execute(native).fetchall():
                # Hashing a table makes DuckDB read, and so check, each of its blocks.
                query = f"select count(*), bit_xor(hash(t)) from {sql.relation_name(name)} as t"
                [(rows, _)] = connection.execute(query).fetchall()
                if name in TABLES and name in tables and rows != tables[name].rows:
                    found.problems[key] = f"has {rows} rows in {name}, not {tables[name].rows}"
    except duckdb.Error as error:
        found.problems[key] = f"cannot be read: {error}"
