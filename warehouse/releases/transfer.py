"""Copying a lake between folders and buckets. Copying again brings the copy up to date."""

import socket
from dataclasses import dataclass

from perflake.warehouse.catalog.relations.views import JOURNAL
from perflake.warehouse.errors import Lost, PerflakeError, UsageError
from perflake.warehouse.releases import connect, delta, manifests, needs, refs
from perflake.warehouse.releases.manifests import MANIFESTS, Table
from perflake.warehouse.releases.refs import Refs
from perflake.warehouse.settings import FILE_NAME
from perflake.warehouse.storage import hashed, journal, locks
from perflake.warehouse.storage.lake import MARKER, Lake, Marker
from perflake.warehouse.storage.store import each


@dataclass(frozen=True)
class Copied:
    releases: int
    files: int
    size: int


def copy(source: Lake, target: Lake) -> Copied:
    """Every file is checked on its way, and the source is only read.

    A manifest follows its files, and a new copy becomes a lake last, so none is ever half there.
    """
    known, newest = refs.load(source), manifests.load(source, connect.highest_number(source))
    start = _releases_in_common(source, target)
    target.store.require_conditional_writes()
    target.inbox.mkdir(parents=True, exist_ok=True)
    with locks.hold(target, "write"):
        numbers = range(1, newest.number + 1)
        retained = [manifests.load(source, n).tables for n in numbers if not known.is_expired(n)]
        sizes = _copy_files(source, target, retained)
        refs.update(target, lambda its: Refs(its.tags, its.expired | known.expired))
        for number in numbers[start:]:
            if whole := MANIFESTS.salvage(source, number):
                if not target.store.create(MANIFESTS.key(number), whole[0]):
                    raise PerflakeError(f"Another writer is publishing to {target.address}.")
                if number < newest.number:
                    MANIFESTS.write_copy(target, number)
        delta.rebuild(target, {name for r in manifests.salvaged(target) for name in r.tables})
        if newest.number:
            MANIFESTS.write_copy(target, newest.number)
        refs.update(target, lambda its: Refs(its.tags | known.tags, its.expired))
        for log in JOURNAL:
            _copy_journal(source, target, log.name)
        if (settings := source.store.get(FILE_NAME)) is not None:
            target.store.put(FILE_NAME, settings)
        host = source.marker().host if source.is_in_a_bucket else socket.gethostname()
        target.store.put(MARKER, Marker(host=host).encoded())
    connect.relink(target)
    return Copied(newest.number - start, len(sizes), sum(sizes))


def _releases_in_common(source: Lake, target: Lake) -> int:
    """The target must be empty, or an earlier copy that has no release of its own."""
    inner, outer = sorted((f"{source.address}/", f"{target.address}/"), key=len, reverse=True)
    if inner.startswith(outer):
        raise UsageError("A lake cannot be copied into itself.")
    if target.store.get(MARKER) is not None:  # An interrupted copy has none.
        Lake.open(target.address)  # It refuses a newer format.
    theirs = manifests.newest(target)
    if (ours := manifests.salvage(source, theirs.number)) is None or ours.logged != theirs.logged:
        raise PerflakeError(
            f"{target.address} is a lake with releases of its own. Copy to an empty place."
        )
    return theirs.number


def _copy_files(source: Lake, target: Lake, retained: list[dict[str, Table]]) -> list[int]:
    """The sizes of those that the target lacked."""
    there = {entry.key for folder in hashed.FOLDERS for entry in target.store.list(folder)}
    spares = {spare: part for tables in retained for spare, part in needs.spares(tables).items()}

    def send(key: str) -> int:
        try:
            data = hashed.stored(source, spares.get(key, key))
        except Lost:
            hashed.give_up(target, key)
            return 0
        hashed.replace(target, key, data)
        return len(data)

    return list(filter(None, each(send, needs.of_all(source, retained) - there)))


def _copy_journal(source: Lake, target: Lake, name: str) -> None:
    theirs = {*journal.lines_of(target, name)}
    new = (line for line in journal.lines_of(source, name) if line not in theirs)
    journal.add(target, name, "".join(f"{line.decode(errors='replace')}\n" for line in new))
