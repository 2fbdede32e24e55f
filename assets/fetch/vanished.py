"""Rows that have left a feed of newest runs, kept as a small file of their own.

A new answer takes the place of the last, as any revised file does. Keeping every answer instead
would store most runs again each day.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from perflake.assets.fetch.fetched import Fetched, RawFile
from perflake.assets.read.publishers.inferencex import feed
from perflake.warehouse.catalog.publishers import VANISHED
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.errors import BadFile
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import raw
from perflake.warehouse.storage.content import Text, open_content
from perflake.warehouse.storage.lake import Lake


def held_feeds(lake: Lake) -> pl.DataFrame:
    """The rows of lineage.files that may be an earlier answer."""
    files = Snapshot.newest(lake).scan(FILES)
    return files.filter(pl.col("withdrawn_in").is_null(), format="tool_output").collect()


def with_vanished_rows(feeds: pl.DataFrame, lake: Lake, fetched: Fetched) -> Fetched:
    held = feeds.filter(is_among("source", fetched.sources))
    earlier = {(row["source"], row["name"]): row for row in held.iter_rows(named=True)}
    kept = [
        excerpt
        for file in fetched.files
        if (row := earlier.get((file.source, file.name))) and row["sha256"] != file.sha256
        for excerpt in _excerpt(lake, row, file)
    ]
    return replace(fetched, files=[*fetched.files, *kept])


def _excerpt(lake: Lake, earlier: dict[str, Any], file: RawFile) -> Iterator[RawFile]:
    """Each row stands on a line, as the publisher wrote it."""
    try:
        if not feed.rows_in(now := _text(lake, file.sha256)):
            return
        rows = feed.vanished(_text(lake, earlier["sha256"]), now)
    except BadFile:  # The stage step refuses it, and the earlier answer stays.
        return
    if rows:
        data = ("[\n" + ",\n".join(row.text for row in rows) + "\n]\n").encode()
        sha256, day = raw.keep(lake, data), earlier["fetched_at"].date()
        yield replace(
            file,
            name=f"{file.name}{VANISHED}{sha256[:12]}",
            sha256=sha256,
            size_bytes=len(data),
            origin=f"{earlier['origin']}: the rows of {day} that the next answer lacked",
            given=json.loads(earlier["supplied"]),
            overridden=json.loads(earlier["overridden"] or "{}"),
            asked_for=False,
        )


def _text(lake: Lake, sha256: str) -> str:
    content = open_content(raw.read(lake, sha256))
    return content.text if isinstance(content, Text) else ""
