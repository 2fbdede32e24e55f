"""The end of `ingest`: which fields its runs lack, and the line to type to fill them."""

import shlex
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from perflake.assets.fetch.addresses import without_secrets
from perflake.assets.fetch.request import is_url
from perflake.assets.stage.files import stored_file
from perflake.pipelines.api.gaps import Gaps
from perflake.pipelines.cli.output import tell
from perflake.pipelines.cli.summary import invocation
from perflake.warehouse.catalog.setup import COUNTS
from perflake.warehouse.storage.lake import Lake

_MOST_LINES = 5


def tell_of(gaps: Gaps, sources: Sequence[str], lake: Lake) -> None:
    for line in gaps.of_inferred():
        tell(f"\n{line}")
    if not gaps.missing:
        return
    tell()
    for line in gaps.of_missing():
        tell(line)
    tell("To fill in a value that holds for all such runs of a source:")
    its = ((one, gaps.within(_of_source(gaps.files, one, len(sources)))) for one in sources)
    for line in islice((_line(one, own) for one, own in its if own.missing), _MOST_LINES):
        tell(f"  {invocation(lake)} ingest {line}")
    tell("If a column holds it, use --map COLUMN=FIELD. For one folder, use perflake-context.toml.")


def _of_source(files: pl.DataFrame, source: str, sources: int) -> pl.DataFrame:
    if sources == 1:
        return files
    name = without_secrets(source) if is_url(source) else source
    below = pl.format("{}/", "source").str.contains(f"{Path(source).resolve()}/", literal=True)
    return files.filter((pl.col("source") == name) | below)


def _line(source: str, gaps: Gaps) -> str:
    # A new --set takes the place of an earlier one, so the line repeats what all files have.
    given = [set((stored_file(row).given or {}).items()) for row in gaps.files.to_dicts()]
    values = dict(sorted(set.intersection(*given)))
    values |= {name: "N" if name in COUNTS else "NAME" for name in gaps.missing}
    flags = (word for name, value in values.items() for word in ("--set", f"{name}={value}"))
    return shlex.join([without_secrets(source) if is_url(source) else source, *flags])
