"""The raw files, parts and spares that a release needs, by their keys in the store."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from perflake.warehouse.catalog.relations.tables import FILES, TABLES
from perflake.warehouse.errors import Damaged
from perflake.warehouse.releases.manifests import Table
from perflake.warehouse.storage import hashed, parts
from perflake.warehouse.storage.lake import Lake


def of_parts(tables: Mapping[str, Table]) -> set[str]:
    return {
        hashed.part_key(name, part)
        for name, table in tables.items()
        for part in table.parts | table.held
    }


def spares(tables: Mapping[str, Table]) -> dict[str, str]:
    """The part behind each spare.

    Only the kernel tables, which are nearly all of a lake's bytes, can always be made from raw
    files alone. The others hold decisions and history, or rows that follow from those.
    """
    others = {name: table for name, table in tables.items() if name in TABLES}
    return {hashed.spare_key(key): key for key in of_parts(others)}


def ledgers(tables: Mapping[str, Table]) -> set[str]:
    """The parts that say which raw files there are."""
    return {*tables[FILES.name].parts} if FILES.name in tables else set()


def raw_files(lake: Lake, ledger_parts: Iterable[str]) -> set[str]:
    hashes = parts.scan(lake, FILES, ledger_parts).select("sha256").collect().to_series()
    return {hashed.raw_key(sha256) for sha256 in hashes}


def raw_files_if_known(lake: Lake, ledger_parts: Iterable[str]) -> set[str]:
    """For work that must go on around damage."""
    with suppress(Damaged):
        return raw_files(lake, ledger_parts)
    return set()


def of_all(
    lake: Lake,
    each_ones_tables: Iterable[Mapping[str, Table]],
    raw_files: Callable[[Lake, list[str]], set[str]] = raw_files,
) -> set[str]:
    keys: set[str] = set()
    listed: set[str] = set()
    for tables in each_ones_tables:
        keys |= of_parts(tables) | spares(tables).keys()
        listed |= ledgers(tables)
    return keys.union(*(raw_files(lake, [part]) for part in listed))


def added(lake: Lake, before: Mapping[str, Table], after: Mapping[str, Table]) -> set[str]:
    """All that `after` needs and `before` may not. It reads only the parts that differ."""
    old, new = ledgers(before), ledgers(after)
    keys = of_parts(after) | spares(after).keys() | raw_files(lake, new - old)
    return keys - of_parts(before) - spares(before).keys() - raw_files(lake, old - new)
