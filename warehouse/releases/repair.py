"""Mending what `verify` has found. A file that cannot be made exactly right is left as it is."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import polars as pl

from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.errors import Damaged, PerflakeError
from perflake.warehouse.releases import delta, manifests, needs, refs
from perflake.warehouse.releases.commit import Writer, commit
from perflake.warehouse.releases.connect import highest_number
from perflake.warehouse.releases.manifests import MANIFESTS, Release
from perflake.warehouse.releases.refs import REFS
from perflake.warehouse.releases.verify import Verification, verify
from perflake.warehouse.storage import hashed, parts
from perflake.warehouse.storage.lake import Lake

Rebuild = Callable[[Lake, Release, str, str], pl.DataFrame | None]
"""The rows of one part of one table, from the raw files. The store knows no readers."""

_FROM_A_COPY = "restored from its other copy"


def repair(writer: Writer, rebuild: Rebuild) -> tuple[dict[str, str], Verification]:
    """How each file was mended, and what is still wrong.

    It goes in rounds, because a mended file may show further damage, or be needed to mend it.
    """
    mended: dict[str, str] = {}
    while (found := verify(writer.lake)).problems:
        due = [key for key in sorted(found.problems) if key not in mended]
        now = _mend(found, due, _from_copies) or _mend(found, due, partial(_from_raw, rebuild))
        now = now or _mend(found, due, _from_manifests)
        if not now:
            break
        mended |= now
    return mended, found


def _mend(
    found: Verification, keys: list[str], way: Callable[[Verification, str], str | None]
) -> dict[str, str]:
    return {key: how for key in keys if (how := way(found, key))}


def _from_copies(found: Verification, key: str) -> str | None:
    lake = found.lake
    for series in (MANIFESTS, REFS):
        if key.startswith(f"{series.folder}/"):
            if whole := series.salvage(lake, int(key.partition("/")[2].partition(".")[0])):
                lake.store.put(key, whole[0])
            return whole and _FROM_A_COPY
    if not key.startswith(hashed.FOLDERS) or key.endswith("_delta_log"):
        return None
    copies = [key, *(k for k in found.affected if hashed.hash_in(k) == hashed.hash_in(key))]
    for copy in copies:
        with suppress(Damaged):
            hashed.replace(lake, key, hashed.local(lake, copy) or hashed.stored(lake, copy))
            return "restored from this machine's cache" if copy == key else _FROM_A_COPY
    return None


def _from_raw(rebuild: Rebuild, found: Verification, key: str) -> str | None:
    if not (key.startswith("tables/") and key.endswith(".parquet")):
        return None
    _, schema, name, part = key.split("/")
    release = next(r for r in reversed(found.releases) if r.number in found.affected[key])
    with suppress(PerflakeError):
        if (rows := rebuild(found.lake, release, f"{schema}.{name}", part)) is not None:
            hashed.replace(found.lake, key, bytes(parts.encode(rows)))
            return "rebuilt from the raw files"
    return None


def _from_manifests(found: Verification, key: str) -> str | None:
    lake = found.lake
    if key.endswith("_delta_log"):
        delta.rebuild(lake, [".".join(key.split("/")[1:3])])
        return "written again from the manifests"
    if key.startswith("staging/") or key == lake.database.name:
        (lake.root / key).unlink()
        return "deleted; it is made again when it is needed"
    return None


def accept_loss(writer: Writer, found: Verification) -> Iterator[str]:
    """Make do without what cannot be mended, and say what that costs."""
    newest = highest_number(writer.lake)
    if lost := _end_broken_releases(writer, found):
        yield f"These releases are lost, and have been ended: {', '.join(map(str, lost))}."
    if (now := manifests.newest(writer.lake)).number > newest:
        yield f"Published release {now.number}. {now.message}. Make their changes again."
    for key in sorted(key for key in found.problems if key.startswith("raw/")):
        hashed.give_up(writer.lake, key)
        yield f"{key} is lost. Its rows stay, but cannot be traced, read again or repaired."


def _end_broken_releases(writer: Writer, found: Verification) -> list[int]:
    """End the releases that cannot be read any more, and go on from the newest that can."""
    lake, broken = writer.lake, found.problems.keys()
    newest, known = highest_number(lake), refs.load(lake)
    whole = {r.number: r for r in found.releases if broken.isdisjoint(needs.of_parts(r.tables))}
    numbers = range(1, max([newest, *known.tags.values()]) + 1)
    if not (lost := [n for n in numbers if n not in whole and not known.is_expired(n)]):
        return []
    if not whole:
        raise PerflakeError("No release is whole. Restore the lake from a backup.")
    if (good := whole[max(whole)]).number < lost[-1]:
        base = manifests.salvage(lake, lost[-1]) or replace(good, number=lost[-1], earlier=())
        # Its list of files may be what is damaged, and a commit would read it.
        base = replace(base, tables={n: t for n, t in base.tables.items() if n != FILES.name})
        message = f"Restore release {good.number}, since those after it were lost"
        commit(writer, base, good.tables, message)
    ended = dict.fromkeys(map(str, lost), datetime.now(UTC).isoformat())
    refs.update(
        lake,
        lambda now: refs.Refs(
            {tag: n for tag, n in now.tags.items() if n not in lost}, now.expired | ended
        ),
    )
    return lost
