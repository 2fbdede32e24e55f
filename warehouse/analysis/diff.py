"""What changed between two releases. It reads their ledgers, and no kernel row until asked to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.warehouse.catalog.kernel_columns import WHEN_ABSENT
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.ops import op_of
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FILES, PIECES
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted

COLUMNS = (
    "change",
    "kind",
    "id",
    "op",
    *TARGET,
    "source",
    "name",
    "rows_before",
    "rows_after",
    "note",
)

Row = dict[str, Any]


@dataclass(frozen=True)
class _State:
    """A dataset, or a file of serving runs, in one release."""

    about: Row
    content: frozenset[str]
    """Fingerprints of its pieces or runs."""
    retracted: frozenset[str]
    rows: int
    withdrawn: bool
    note: str | None = None


def diff(before: Snapshot, after: Snapshot) -> list[Row]:
    changes = []
    for states, table in ((_datasets, PIECES), (_serving_files, RUNS)):
        if any(
            before.release.tables.get(t.name) != after.release.tables.get(t.name)
            for t in (table, FILES)
        ):
            old, new = (dict(states(snapshot)) for snapshot in (before, after))
            for key in old.keys() | new.keys():
                if found := _change(old.get(key), new.get(key)):
                    changes.append(_row(*found, old.get(key), new.get(key)))
    return sorted(changes, key=lambda row: [str(row[c]) for c in COLUMNS if c != "id"])


def _change(old: _State | None, new: _State | None) -> tuple[str, str | None] | None:
    was, now = (state.content if state else frozenset() for state in (old, new))
    if was == now:
        if old is None or new is None or not now or old.withdrawn == new.withdrawn:
            return None
        return (
            ("withdrawn", "its rows stay")
            if new.withdrawn
            else ("added", "its source has it again")
        )
    if new is None:
        return "withdrawn", "it is not in the later release at all"
    if now < was and (not now or was - now <= new.retracted):
        return "retracted", f"{len(was - now)} of {len(was)}" if now else None
    if old is None or not was or (was < now and now - was <= old.retracted):
        return "added", "its retraction is undone" if old else new.note
    return "revised", new.note


def _row(change: str, note: str | None, old: _State | None, new: _State | None) -> Row:
    about = next(state.about for state in (new, old) if state)
    sizes = {"rows_before": old.rows if old else 0, "rows_after": new.rows if new else 0}
    return dict.fromkeys(COLUMNS) | about | sizes | {"change": change, "note": note}


def _datasets(snapshot: Snapshot) -> Iterator[tuple[object, _State]]:
    files = snapshot[FILES].select("file_id", "name", "withdrawn_in")
    groups: dict[str, list[Row]] = {}
    for piece in snapshot[PIECES].join(files, on="file_id").sort("name").to_dicts():
        groups.setdefault(piece["dataset_id"], []).append(piece)
    for dataset_id, pieces in groups.items():
        first = pieces[0]
        live = {p["fingerprint"]: p for p in pieces if p["status"] != "retracted"}
        about = {key: first[key] for key in ("op", *TARGET, "source", "name")}
        if len(pieces) > 1:
            about["name"] = counted(len(pieces), "file")
        is_copy = all(piece["status"] == "duplicate" for piece in pieces)
        yield (
            dataset_id,
            _State(
                about | {"kind": "dataset", "id": dataset_id},
                frozenset(live),
                frozenset(piece["fingerprint"] for piece in pieces) - live.keys(),
                sum(piece["row_count"] for piece in live.values()),
                first["withdrawn_in"] is not None,
                f"the same rows as {first['duplicate_of']}, counted once" if is_copy else None,
            ),
        )


def _serving_files(snapshot: Snapshot) -> Iterator[tuple[object, _State]]:
    live, retracted = (
        dict(runs.group_by("file_id").agg("fingerprint").rows())
        for runs in (snapshot[RUNS], snapshot.held_back(RUNS))
    )
    for file in snapshot[FILES].iter_rows(named=True):
        if (file_id := file["file_id"]) in live or file_id in retracted:
            yield (
                (file["source"], file["name"]),
                _State(
                    {
                        "kind": "serving file",
                        "id": file_id,
                        "source": file["source"],
                        "name": file["name"],
                    },
                    frozenset(live.get(file_id, ())),
                    frozenset(retracted.get(file_id, ())),
                    len(live.get(file_id, ())),
                    file["withdrawn_in"] is not None,
                ),
            )


def diff_dataset(before: Snapshot, after: Snapshot, dataset_id: str) -> pl.DataFrame:
    """The shapes of one dataset whose median latency or number of repeats changed."""
    sides = [snapshot[PIECES].filter(dataset_id=dataset_id) for snapshot in (before, after)]
    if not any(pieces.height for pieces in sides):
        raise PerflakeError(
            f"Neither release has a dataset {dataset_id!r}. It is the id that diff prints."
        )
    labelled = [
        after.kernel_rows(pieces.unique("fingerprint"))
        .with_columns(later=pl.lit(later))
        .filter(~is_among("file_id", pieces.filter(status="retracted")["file_id"]))
        for pieces, later in zip(sides, (False, True), strict=True)
        if pieces.height
    ]
    rows = pl.concat(labelled, how="diagonal_relaxed").collect()
    op = op_of(pl.concat(sides)["op"][0], rows.columns)
    key = [name for name in op.key_of(rows.drop("later").schema) if rows[name].count()]
    was, now = (pl.col("latency_ms").filter(later) for later in (~pl.col("later"), pl.col("later")))
    shapes = (
        rows.with_columns(
            pl.col(name).fill_null(value) for name, value in WHEN_ABSENT.items() if name in key
        )
        .group_by(key or pl.lit(op.name).alias("op"))
        .agg(
            before_ms=was.median(),
            after_ms=now.median(),
            rows_before=was.len(),
            rows_after=now.len(),
        )
        .filter(
            pl.col("before_ms").ne_missing(pl.col("after_ms"))
            | (pl.col("rows_before") != pl.col("rows_after"))
        )
    )
    change = (
        pl.when(pl.col("rows_before") == 0)
        .then(pl.lit("added"))
        .when(pl.col("rows_after") == 0)
        .then(pl.lit("removed"))
        .otherwise(pl.lit("revised"))
    )
    ratio = pl.when(pl.col("before_ms") > 0).then(pl.col("after_ms") / pl.col("before_ms"))
    return shapes.select(change.alias("change"), pl.all(), ratio=ratio).sort(key or "change")
