"""Targets: `hardware/framework[/version]`, and the measurements that a release has for one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from packaging.version import InvalidVersion, Version

from perflake.warehouse.catalog.names import KINDS, Catalog
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.relations.sweeps import MEASUREMENTS
from perflake.warehouse.catalog.relations.tables import COUNTS, PIECES
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.snapshot import Snapshot

NAMED = pl.concat_str(TARGET, separator="/", ignore_nulls=True)
"""A row's target, as text."""
DESCRIBED = pl.concat_str("op", NAMED, separator=" ")
"""A row's op and target, as a sentence names its dataset."""


def version_order(version: str | None) -> tuple[int, Any]:
    """Versions by their numbers, so 0.10 comes after 0.9. Any that is no version comes first."""
    try:
        return 1, Version(version or "")
    except InvalidVersion:
        return 0, version or ""


def in_order(versions: Iterable[str | None]) -> list[str | None]:
    """Only real versions have an order. A commit hash is not before or after anything."""
    keyed = ((key, one) for one in versions if (key := version_order(one))[0])
    return [version for _, version in sorted(keyed)]


@dataclass(frozen=True)
class Target:
    hardware: str
    framework: str
    framework_version: str | None
    timing_method: str | None = None
    """Written after an `@`. None means the warm-cache method that has the most rows."""

    def __str__(self) -> str:
        name = "/".join(filter(None, (self.hardware, self.framework, self.framework_version)))
        return f"{name}@{self.timing_method}" if self.timing_method else name


def parse(snapshot: Snapshot, written: str) -> Target:
    """The target as it is written, under canonical names. The release need not hold it."""
    name, _, method = written.partition("@")
    hardware, framework, version = (*name.split("/", 2), None, None)[:3]
    if not (hardware and framework):
        raise UsageError(f"{written!r} is no target. Write hardware/framework[/version].")
    canonical = snapshot.catalog.canonical
    return Target(
        canonical("hardware", hardware) or "",
        canonical("framework", framework) or "",
        version,
        method or None,
    )


def as_far_as_written(catalog: Catalog, written: str) -> dict[str, str | None]:
    """The parts of `hardware[/framework[/version]]` that are there, under canonical names."""
    return {
        name: catalog.canonical(KINDS[name], word) if name in KINDS else word
        for name, word in zip(TARGET, written.split("/", 2), strict=False)
    }


def resolve(snapshot: Snapshot, op: str, written: str) -> Target:
    """A target that has the op. Where no version is written, it is the newest such."""
    wanted, pieces = parse(snapshot, written), snapshot[PIECES].filter(COUNTS)
    if op not in pieces["op"]:
        held = ", ".join(sorted({*pieces["op"]})) or "none"
        raise PerflakeError(f"The release has no {op} table. The ops that it has: {held}.")
    columns = (*TARGET, "timing_method") if wanted.timing_method else TARGET
    targets = [Target(*row) for row in pieces.filter(op=op).select(columns).unique().rows()]
    found = [
        target
        for target in targets
        if target == replace(wanted, framework_version=target.framework_version)
        and wanted.framework_version in (None, target.framework_version)
    ]
    if not found:
        near = [target for target in targets if target.hardware == wanted.hardware] or targets
        held = ", ".join(sorted(map(str, near)))
        raise PerflakeError(f"The release has no {op} table for {written}. It has: {held}.")
    order = [target for _, target in oldest_first(snapshot, pieces.filter(op=op))]
    return max(found, key=lambda target: order.index(replace(target, timing_method=None)))


def oldest_first(snapshot: Snapshot, pieces: pl.DataFrame) -> list[tuple[str, Target]]:
    """Their ops and targets, by version. The edits of a provider file go by their last sweeps.

    A file may be named after an engine, and then stays behind that engine's releases.
    """
    last: dict[tuple[Any, ...], float] = {}
    swept = pieces.filter(source="sweeps")
    hashes = [one for one in swept["framework_version"].unique() if not version_order(one)[0]]
    if hashes:
        is_edited = pl.col("framework_version").is_in(hashes).any().over("op", *TARGET[:2])
        times = snapshot.scan(MEASUREMENTS).group_by("file_id").agg(pl.col("at").max().dt.epoch())
        dated = swept.filter(is_edited).join(times.collect(), on="file_id").sort("at")
        last = {tuple(row): at for *row, at in dated.select("op", *TARGET, "at").rows()}
    rows = pieces.select("op", *TARGET).unique().sort(pl.all()).rows()
    rows.sort(key=lambda row: (row not in last, last.get(row, 0), version_order(row[-1])))
    return [(op, Target(*names)) for op, *names in rows]


def used_pieces(snapshot: Snapshot) -> pl.DataFrame:
    """The pieces that analyses use. A withdrawn one is used only where there is no current one."""
    return _used(snapshot[PIECES])


def _used(pieces: pl.DataFrame) -> pl.DataFrame:
    is_current = pl.col("status") == "current"
    return pieces.filter(COUNTS).filter(is_current | ~is_current.any().over("op", *TARGET))


def usual_pieces(snapshot: Snapshot) -> pl.DataFrame:
    """For every op and target, the pieces that it means when no timing method is written."""
    return _of_usual_method(used_pieces(snapshot))


def _of_usual_method(pieces: pl.DataFrame) -> pl.DataFrame:
    method, table = pl.col("timing_method"), ("op", *TARGET)
    if not pieces["timing_method"].count():
        return pieces
    is_cold = method.str.ends_with("_cold_cache").fill_null(False)
    pieces = pieces.filter(~is_cold | is_cold.all().over(table))
    rows = pieces.select(pl.col("row_count").sum().over(*table, method)).to_series()
    usual = method.sort_by(method.is_null(), -pl.col("rows"), method).first().over(table)
    return pieces.with_columns(rows=rows).filter(method.is_null() | (method == usual)).drop("rows")


def pieces_of(snapshot: Snapshot, op: str, target: Target) -> pl.DataFrame:
    """Several datasets are pooled as repeats, unless they state different timing methods."""
    its = (pl.col(name).eq_missing(getattr(target, name)) for name in TARGET)
    pieces = _used(snapshot[PIECES].filter(*its, op=op))
    if target.timing_method:
        return pieces.filter(timing_method=target.timing_method)
    return _of_usual_method(pieces)
