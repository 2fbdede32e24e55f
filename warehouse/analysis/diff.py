"""What changed between two releases. Only `diff_dataset` reads kernel rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.warehouse.analysis.timings import Timings
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.relations.prices import PRICES
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import COUNTS, FILES, PIECES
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
    """A dataset, a file of serving runs, or a cloud's prices, in one release."""

    about: Row
    content: frozenset[str]
    """Fingerprints of its pieces or runs, or its offers."""
    retracted: frozenset[str]
    rows: int
    withdrawn: bool
    note: str | None = None


def diff(before: Snapshot, after: Snapshot) -> list[Row]:
    changes = []
    for states, table in ((_datasets, PIECES), (_serving_files, RUNS), (_prices, PRICES)):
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
        dict(runs.group_by("file_id").agg("fingerprint").collect().rows())
        for runs in (snapshot.scan(RUNS), snapshot.held_back(RUNS).lazy())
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


def _prices(snapshot: Snapshot) -> Iterator[tuple[object, _State]]:
    for (provider,), its in snapshot[PRICES].group_by("provider"):
        offers = its.drop("as_of", "file_id", "source_row").rows()
        name = f"{provider or 'your own'} prices"
        about = {"kind": "prices", "id": its["file_id"][0], "name": name}
        yield provider, _State(about, frozenset(map(repr, offers)), frozenset(), its.height, False)


def diff_dataset(before: Snapshot, after: Snapshot, dataset_id: str) -> pl.DataFrame:
    """The shapes of one dataset whose median latency or number of repeats changed.

    The largest changes come first, whichever way they went. Shapes that came or went follow those
    whose latency moved.
    """
    sides = {False: before, True: after}
    if not any(dataset_id in snapshot[PIECES]["dataset_id"] for snapshot in sides.values()):
        raise PerflakeError(
            f"Neither release has a dataset {dataset_id!r}. It is the id that diff prints."
        )
    tables = {
        later: Timings.of(snapshot, pieces)
        for later, snapshot in sides.items()
        if (pieces := _holding(snapshot, dataset_id)).height
    }
    if not tables:
        return pl.DataFrame(schema={"change": pl.String})
    # As a column of the key, `later` keeps the repeats of the two releases apart.
    labelled = (its.stored.with_columns(later=later) for later, its in tables.items())
    rows = pl.concat(labelled, how="diagonal_relaxed").collect()
    both = Timings(next(iter(tables.values())).op_name, rows.lazy())
    key = [name for name in both.key if name != "later" and rows[name].count()]

    was, now, counts = ~pl.col("later"), pl.col("later"), ~pl.col("is_error")
    shapes = (
        both.medians(pl.len(), with_errors=True)
        .group_by(key or pl.lit(both.op_name).alias("op"))
        .agg(
            before_ms=pl.col("latency_ms").filter(was, counts).first(),
            after_ms=pl.col("latency_ms").filter(now, counts).first(),
            rows_before=pl.col("len").filter(was).sum(),
            rows_after=pl.col("len").filter(now).sum(),
        )
        .filter(
            pl.col("before_ms").ne_missing(pl.col("after_ms"))
            | (pl.col("rows_before") != pl.col("rows_after"))
        )
        .collect()
    )
    change = (
        pl.when(pl.col("rows_before") == 0)
        .then(pl.lit("added"))
        .when(pl.col("rows_after") == 0)
        .then(pl.lit("removed"))
        .otherwise(pl.lit("revised"))
    )
    ratio = pl.col("after_ms") / pl.col("before_ms")
    size = pl.col("ratio").log().abs().fill_null(0)
    return shapes.select(change.alias("change"), pl.all(), ratio=ratio).sort(-size, "change", *key)


def _holding(snapshot: Snapshot, dataset_id: str) -> pl.DataFrame:
    """The pieces with a dataset's rows. A duplicate's are those of its original."""
    its = snapshot[PIECES].filter(pl.col("status") != "retracted", dataset_id=dataset_id)
    return snapshot[PIECES].filter(COUNTS, is_among("fingerprint", its["fingerprint"]))
