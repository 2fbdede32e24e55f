"""Changing what the lake answers without ingesting anything: tags, retractions and restores."""

import re
from collections.abc import Callable
from typing import Any

import polars as pl

from perflake.warehouse.analysis import regressions
from perflake.warehouse.analysis.targets import DESCRIBED
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FILES, PIECES, RETRACTIONS
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import connect, manifests, precedence
from perflake.warehouse.releases.commit import Writer
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import assemble
from perflake.warehouse.releases.manifests import At, Refs, Release
from perflake.warehouse.storage import locks
from perflake.warehouse.storage.lake import Lake

_TAG = re.compile(r"\w[\w.+/-]{0,99}")


def tag(lake: Lake, name: str, at: At = None, move: bool = False) -> int:
    """Name a release, which also keeps it from gc. Returns its number."""
    if not _TAG.fullmatch(name) or name.isdecimal() or manifests.as_moment(name):
        raise UsageError(
            f"{name!r} cannot be a tag. Use letters, digits and . _ + / -, but no number or date."
        )
    with locks.hold(lake, "swap"):
        number, refs = manifests.resolve(lake, at).number, Refs.load(lake)
        if number == 0:
            raise PerflakeError("The lake has no release to tag yet.")
        if refs.tags.get(name, number) != number and not move:
            raise PerflakeError(
                f"{name!r} already names release {refs.tags[name]}. --force moves it."
            )
        Refs(refs.tags | {name: number}, refs.expired).save(lake)
    connect.relink(lake)
    return number


def untag(lake: Lake, name: str) -> int:
    with locks.hold(lake, "swap"):
        refs = Refs.load(lake)
        if (number := refs.tags.pop(name, None)) is None:
            raise PerflakeError(f"There is no tag {name!r}. See `perflake log`.")
        refs.save(lake)
    connect.relink(lake)
    return number


def restore(writer: Writer, at: At) -> Release | None:
    """A new release with the tables of an old one, its retractions and catalog included."""
    old = manifests.resolve(writer.lake, at)
    return writer.publish(old.tables, f"Restore release {old.number}")


def retract(writer: Writer, id: str, reason: str) -> Release | None:
    """None if it was retracted already."""
    if not reason.strip():
        raise UsageError("A retraction needs a --reason.")

    def add(contents: Contents, number: int) -> tuple[pl.DataFrame, str]:
        if id in contents[RETRACTIONS]["id"]:
            return contents[RETRACTIONS], ""
        entry = _identify(contents, id) | {"id": id, "reason": reason, "retracted_in": number}
        listed = pl.concat([contents[RETRACTIONS], RETRACTIONS.frame([entry])])
        return listed, f"Retract {entry['kind']} {entry['subject']}: {reason}"

    return _with_retractions(writer, add)


def undo_retraction(writer: Writer, id: str, reason: str | None = None) -> Release | None:
    def remove(contents: Contents, number: int) -> tuple[pl.DataFrame, str]:
        listed = contents[RETRACTIONS]
        if id not in listed["id"]:
            raise PerflakeError(f"{id!r} is not retracted; lineage.retractions lists what is.")
        entry = listed.filter(id=id).row(0, named=True)
        message = f"Bring back {entry['kind']} {entry['subject']}" + (
            f": {reason}" if reason else ""
        )
        return listed.filter(pl.col("id") != id), message

    return _with_retractions(writer, remove)


def _with_retractions(
    writer: Writer, change: Callable[[Contents, int], tuple[pl.DataFrame, str]]
) -> Release | None:
    lake, base = writer.lake, manifests.newest(writer.lake)
    contents = Contents.of(lake, base)
    retractions, message = change(contents, base.number + 1)
    if not message:
        return None
    contents = precedence.settle(contents.replace(RETRACTIONS, retractions))
    candidate = assemble(lake, base, regressions.refreshed(lake, contents))
    return writer.publish(candidate.tables, message)


def _identify(contents: Contents, id: str) -> dict[str, Any]:
    """What an id names, and the content to keep out under other names too.

    Only originals give content: retracting a stray copy must not take the original with it.
    """
    files, pieces, runs = contents[FILES], contents[PIECES], contents[RUNS]
    run = pl.format("{} on {}", *(pl.col(c).fill_null("unknown") for c in ("model", "hardware")))
    kinds = (("dataset", pieces, DESCRIBED), ("file", files, pl.col("name")), ("run", runs, run))
    for kind, rows, subject in kinds:
        key = f"{kind}_id"
        if id in rows[key]:
            originals = (
                table.filter(pl.col(key) == id, pl.col("duplicate_of").is_null())["fingerprint"]
                for table in (pieces, runs)
                if key in table.columns
            )
            # A run's other tellings have fingerprints of their own.
            its_runs = runs.filter(pl.col(key) == id if key in runs.columns else False)["run_id"]
            copies = runs.filter(is_among("duplicate_of", its_runs))["fingerprint"]
            return {
                "kind": kind,
                "subject": rows.filter(pl.col(key) == id).select(subject)[0, 0],
                "fingerprints": sorted({one for column in (*originals, copies) for one in column}),
            }
    raise PerflakeError(f"The newest release has no dataset_id, file_id or run_id {id!r}.")
