"""The end of `ingest`: which fields its runs lack, and the line to type to fill them."""

import shlex
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from perflake.assets.fetch.addresses import without_secrets
from perflake.assets.fetch.request import is_url
from perflake.assets.release.report import Report
from perflake.assets.stage.files import stored_file
from perflake.pipelines.cli.output import tell
from perflake.pipelines.cli.summary import invocation
from perflake.warehouse.catalog.publishers import CREDITS
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.catalog.setup import COUNTS, INFERRED
from perflake.warehouse.ids import is_among
from perflake.warehouse.words import counted

_MOST_LINES = 5
_IS_LOCAL = pl.col("deployment").ne_missing("hosted")
_HAS_NO_WORKLOAD = pl.col("workload").is_null()
# The fields that a ranking needs, each with the runs for which it does.
_NEEDED = {
    "model": pl.lit(True),
    "hardware": _IS_LOCAL,
    "gpu_count": _IS_LOCAL,
    "input_tokens": _HAS_NO_WORKLOAD,
    "output_tokens": _HAS_NO_WORKLOAD,
    "concurrency": pl.col("request_rate").is_null() & pl.col("scenario").is_null(),
}


def tell_of(report: Report, sources: Sequence[str]) -> None:
    # No one value fills the gaps of a publisher's many runs.
    files = report.files().filter(
        ~is_among("credit", CREDITS), pl.col("format") != "silicon_sample"
    )
    # A file that only a newer reader has read again may be of any source, and has been told of.
    told = ("file_id", "supplied", "overridden", "mapped", "inferred")
    files = files.join(
        report.before[FILES].filter(status="current"), on=told, how="anti", nulls_equal=True
    )
    runs = (
        report.after.scan(RUNS, but_not_in=report.before)
        .filter(is_among("file_id", files["file_id"]), pl.col("duplicate_of").is_null())
        .select(
            "file_id",
            *((pl.col(name).is_null() & applies).alias(name) for name, applies in _NEEDED.items()),
            inferred=pl.col("setup_from").map.values().list.join(" ").str.contains(INFERRED),
        )
        .collect(engine="streaming")
    )
    if inferred := runs["inferred"].sum():
        tell(
            f"\n{counted(int(inferred), 'run')} took a field from a path or a file nearby. "
            "serving.runs.setup_from says which, and --override corrects it."
        )
    if not (missing := [name for name in _NEEDED if runs[name].any()]):
        return
    tell()
    total = counted(runs.height, "run")
    for name in missing:
        first, *others = _with(files, runs.filter(name))["path"]
        where = "/".join(first.split("/")[-2:])
        where += f" and {counted(len(others), 'other file')}" if others else ""
        tell(f"{name} is missing from {runs[name].sum():,} of {total}: {where}.")
    tell("To fill in a value that holds for all such runs of a source:")
    lines = (_line(source, _of_source(files, source, len(sources)), runs) for source in sources)
    for line in islice(filter(None, lines), _MOST_LINES):
        tell(f"  {invocation(report.lake)} ingest {line}")
    tell("If a column holds it, use --map COLUMN=FIELD. For one folder, use perflake-context.toml.")


def _with(files: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    return files.filter(is_among("file_id", runs["file_id"].unique()))


def _of_source(files: pl.DataFrame, source: str, sources: int) -> pl.DataFrame:
    if sources == 1:
        return files
    name = without_secrets(source) if is_url(source) else source
    below = pl.format("{}/", "source").str.contains(f"{Path(source).resolve()}/", literal=True)
    return files.filter((pl.col("source") == name) | below)


def _line(source: str, files: pl.DataFrame, runs: pl.DataFrame) -> str | None:
    own = runs.filter(is_among("file_id", files["file_id"]))
    if not (missing := [name for name in _NEEDED if own[name].any()]):
        return None
    # A new --set takes the place of an earlier one, so the line repeats what all files have.
    given = [set((stored_file(row).given or {}).items()) for row in files.iter_rows(named=True)]
    values = dict(sorted(set.intersection(*given)))
    values |= {name: "N" if name in COUNTS else "NAME" for name in missing}
    flags = (word for name, value in values.items() for word in ("--set", f"{name}={value}"))
    return shlex.join([without_secrets(source) if is_url(source) else source, *flags])
