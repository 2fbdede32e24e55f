"""Progress bars, and what `ingest` and `check` say when they are done. All of it goes to stderr."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import polars as pl
import rich.progress
from rich.console import Console

from perflake.assets.step import Item, Progress
from perflake.pipelines.api.ingestion import Ingestion
from perflake.pipelines.cli.output import harmless, print_table, tell
from perflake.warehouse.catalog.relations.tables import FILES, FINDINGS, QUARANTINE
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.words import counted

_MOST_LISTED = 12
_SEVERITY = pl.col("severity").replace_strict({"error": 0, "warning": 1, "info": 2})


class Bars(Progress):
    """A bar per stage on a terminal, and a line per stage in a log."""

    def __init__(self) -> None:
        self._bars = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def _begin(self, stage: str, total: int | None) -> rich.progress.TaskID:
        for task in self._bars.tasks:
            self._bars.update(task.id, total=1, completed=1)
        if self._bars.disable:
            tell(f"{stage}...")
        return self._bars.add_task(harmless(stage), total=total)

    def track(self, stage: str, items: Sequence[Item]) -> Iterable[Item]:
        task = self._begin(stage, len(items)) if items else None
        for item in items:
            yield item
            self._bars.advance(task or rich.progress.TaskID(0))

    def say(self, message: str) -> None:
        self._begin(message, None)

    def warn(self, message: str) -> None:
        tell(message)


def of_ingest(found: Ingestion) -> None:
    if found.rows.height:
        _list_files(found.rows)
        _list_problems("Quarantined", found.quarantined, found.rows)
        _list_problems("Findings", found.findings, found.report.after[FILES])
    _list("Skipped", found.skipped, most=5)
    if others := sum(one.skipped for one in found.report.refusals) - len(found.skipped):
        tell(f"\nPassed over {counted(others, 'file')} without results.")
    _list("Regressions (see kernels.regressions)", found.regressions, most=5)
    _list("Serving changes (see `perflake trend`)", found.serving_changes, most=5)
    _list("Warnings", found.report.warnings)

    tell()
    for failure in found.failures:
        tell(failure)
    if claims := found.awaiting_review:
        tell(f"{counted(claims, 'claim')} will stay out of results until `perflake review`.")
    tell(found.headline)


def of_check(contents: Contents) -> None:
    [file] = contents[FILES].to_dicts()
    tell(
        f"Read as {file['format']}: {counted(file['rows_in'], 'row')}, of which "
        f"{file['rows_loaded']:,} would load and {file['rows_quarantined']:,} would be quarantined."
    )
    for title, table in (("Quarantined", QUARANTINE), ("Findings", FINDINGS)):
        problems = contents[table].sort(_SEVERITY, "source_row", "check", "explanation")
        _list(title, [_line(row) for row in problems.to_dicts()], most=50)


def _list_files(files: pl.DataFrame) -> None:
    counts = ["rows_in", "rows_loaded", "rows_quarantined"]
    counts += ["rows_duplicate"] if files["rows_duplicate"].sum() else []
    if files.height > _MOST_LISTED:
        files = files.group_by("format", maintain_order=True).agg(
            pl.col(counts).sum(),
            name=pl.when(pl.len() > 1)
            .then(pl.format("{} files", pl.len()))
            .otherwise(pl.first("name")),
        )
    header = ("file", "format", "rows", "loaded", "quarantined", "already held")
    tell()
    print_table(
        header[: 2 + len(counts)], files.select("name", "format", *counts).rows(), sys.stderr
    )


def _list_problems(title: str, problems: pl.DataFrame, files: pl.DataFrame) -> None:
    """A line for each kind of problem, with its first case."""
    kinds = (
        problems.join(files.select("file_id", "name"), on="file_id")
        .sort(_SEVERITY, "check", "name", "source_row", "explanation")
        .group_by("severity", "check", maintain_order=True)
        .agg(pl.all().first(), count=pl.len())
    )
    lines = [f"{row['count']:,} x {_line(row)}" for row in kinds.to_dicts()]
    _list(title, lines, most=len(lines))


def _line(problem: dict[str, object]) -> str:
    line = problem["source_row"] and f"line {problem['source_row']}"
    place = ", ".join(str(part) for part in (problem.get("name"), line) if part)
    at = f" at {place}" if place else ""
    return f"{problem['check']} ({problem['severity']}){at}: {problem['explanation']}"


def _list(title: str, lines: list[str], most: int = _MOST_LISTED) -> None:
    if lines:
        tell(f"\n{title}")
        for line in lines[:most]:
            tell(f"  {line}")
        if len(lines) > most:
            tell(f"  and {len(lines) - most:,} more")


def invocation(lake: Lake) -> str:
    """How to call perflake on this lake from the user's shell."""
    script = Path(sys.argv[0])
    is_on_path = script.name != "perflake" or shutil.which("perflake") == str(script.absolute())
    command = "perflake" if is_on_path else shlex.quote(os.path.relpath(script))
    if lake != Lake.locate() or "--lake" in sys.argv:
        command += f" --lake {shlex.quote(lake.address)}"
    return command


def suggest(lake: Lake) -> None:
    command = invocation(lake)
    tell("\nTry next")
    for arguments in (
        'sql "select gemm_dtype, max(tflops) from kernels.gemm group by all"',
        'sql "select model, concurrency, request_throughput, ttft_p95_ms from serving.results '
        "where hardware = 'rtx_5090'\"",
        'sql "select file_name, severity, findings, example from quality.summary"',
        "trace h200-vllm-gemm.csv 2",
        "ingest public            # the public serving runs, prices and kernel tables",
        "up                       # the dashboard and the Dagster UI",
    ):
        tell(f"  {command} {arguments}")
