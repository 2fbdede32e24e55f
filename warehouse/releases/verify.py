"""Checking that everything a lake's releases name is there, and is what it was."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
from deltalake.exceptions import DeltaError

from perflake.warehouse import sql
from perflake.warehouse.catalog.relations.tables import FILES, TABLES
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.releases import delta, manifests
from perflake.warehouse.releases.connect import attach, connect
from perflake.warehouse.releases.manifests import Refs, Release, Table
from perflake.warehouse.storage import parts, raw
from perflake.warehouse.storage.lake import Lake


@dataclass
class Verification:
    lake: Lake
    releases: int = 0
    problems: dict[Path, str] = field(default_factory=dict)
    affected: dict[Path, list[int]] = field(default_factory=dict)
    """The releases that need each file."""
    _versions: set[tuple[str, int | None]] = field(default_factory=set)

    def rows(self) -> list[dict[str, object]]:
        return [
            {
                "path": str(path.relative_to(self.lake.root)),
                "problem": problem,
                "releases": self.affected.get(path, []),
            }
            for path, problem in self.problems.items()
        ]

    def check_release(self, release: Release) -> None:
        self.releases += 1
        for name, table in release.tables.items():
            for part in table.parts | table.held:
                self._check_file(self.lake.table(name) / part, release)
            if (name, table.version) not in self._versions:
                self._versions.add((name, table.version))
                self._check_delta(name, table)
        for part in release.tables[FILES.name].parts:
            if self.lake.table(FILES.name) / part not in self.problems:
                for sha256 in set(parts.read(self.lake, FILES.name, [part])["sha256"]):
                    self._check_file(raw.path_of(self.lake, sha256), release)

    def _check_file(self, path: Path, release: Release) -> None:
        """Parts and raw files are named after their hash."""
        if path not in self.affected:
            try:
                with path.open("rb") as file:
                    if not hashlib.file_digest(file, "sha256").hexdigest().startswith(path.stem):
                        self.problems[path] = "its content does not match its hash"
            except OSError as error:
                self.problems[path] = f"it is missing or unreadable: {error.strerror}"
        self.affected.setdefault(path, []).append(release.number)

    def _check_delta(self, name: str, table: Table) -> None:
        log = self.lake.table(name) / "_delta_log"
        try:
            if delta.listed_parts(delta.open_table(self.lake, name, table.version)) != {
                *table.parts
            }:
                self.problems[log] = f"version {table.version} lists other files than its release"
        except (DeltaError, OSError) as error:
            self.problems[log] = f"version {table.version} cannot be read: {error}"


def verify(lake: Lake) -> Verification:
    found, refs, numbers = Verification(lake), Refs.load(lake), manifests.numbers(lake)
    for number in range(1, max([0, *numbers, *refs.tags.values(), _shown(lake)]) + 1):
        try:
            release = manifests.load(lake, number)
        except PerflakeError as error:
            problem = str(error) if number in numbers else "it is missing"
            found.problems[manifests.manifest_path(lake, number)] = problem
            continue
        if not refs.is_expired(number):
            found.check_release(release)
    if not found.problems:
        found.problems |= dict(_check_database(lake))
    return found


def _shown(lake: Lake) -> int:
    """The release that the database shows, which gives away a lost newest manifest."""
    try:
        with attach(lake.database) as connection:
            return int(connection.execute("select release from lineage.lake").fetchall()[0][0])
    except duckdb.Error:
        return 0


def _check_database(lake: Lake) -> Iterator[tuple[Path, str]]:
    advice = "Delete it; the next command builds it again."
    try:
        with connect(lake) as connection:
            [(number,)] = connection.execute("select release from lineage.lake").fetchall()
            for name, table in manifests.load(lake, number).tables.items():
                # Hashing its own tables makes DuckDB read, and so check, each of their blocks.
                touched = "bit_xor(hash(t))" if name in TABLES else "null"
                query = f"select count(*), {touched} from {sql.relation_name(name)} as t"
                [(rows, _)] = connection.execute(query).fetchall()
                if rows != table.rows:
                    yield lake.database, f"{name} has {rows} rows, not {table.rows}. {advice}"
    except duckdb.Error as error:
        yield lake.database, f"{error} {advice}"
