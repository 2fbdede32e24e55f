"""`perflake.ingest`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from perflake.assets.fetch.given import Given, Typed
from perflake.assets.step import Item, Progress
from perflake.pipelines.api.arguments import Pairs, PathLike, Say, pairs, quiet
from perflake.pipelines.api.function import returns_answer
from perflake.pipelines.api.ingestion import BUNDLED, Ingestion
from perflake.warehouse import settings
from perflake.warehouse.built_in_sources import ENDPOINTS
from perflake.warehouse.errors import UsageError
from perflake.warehouse.storage.lake import Lake


@returns_answer
def ingest(
    *sources: PathLike | Sequence[PathLike],
    set: Pairs = None,
    override: Pairs = None,
    map: Pairs = None,
    force: bool = False,
    lake: PathLike | None = None,
    progress: Say | Progress = quiet,
) -> Ingestion:
    """Fetch, read, validate and publish a release, as a Dagster run in this process.

    It makes the lake if there is none. It raises `IngestFailed` if a source fails, a file is
    refused or a check rejects the data. The other sources may then have been published.

    Args:
        sources: `public` for all public sources, names that `perflake sources` lists, files,
            folders, archives, wheels, URLs, requirements such as `aiconfigurator==0.7.0`, or lists
            of these. A `Path` is never taken for a name. By default, the bundled sources.
        set: Context for files that leave it out, such as `{"hardware": "h100_sxm"}`.
        override: Corrections of what the files state, such as `{"gpu_count": 8}`. None undoes one.
        map: What columns hold, such as `{"Users": "concurrency"}`.
        force: Publish despite a sudden loss of rows or a jump in latencies.
        lake: A folder or `s3://bucket/prefix`. By default `$PERFLAKE_LAKE`, then `./lake`.
        progress: A function, such as `print`, to tell of each stage. The command gives a
            `Progress`, which draws bars and shows the steps' warnings itself.
    """
    named = _named(sources) if sources else [*BUNDLED]
    typed: Typed = {"supplied": pairs(set), "override": pairs(override), "map": pairs(map)}
    # A mistake in either should make no lake, and should not wait for Dagster's import.
    Given.of(**typed)
    settings.load(Lake.locate(lake))
    warnings: list[str] = []
    shown = progress if isinstance(progress, Progress) else _Lines(progress, warnings)
    shown.say("Starting Dagster")
    from perflake.pipelines import launch

    # To keep a run's output Dagster takes over the process's own, which would upset a notebook.
    report = launch.ingest(
        Lake.create(lake), named, typed, force, shown, keeps_output=shown is progress
    )
    return Ingestion.of(report, named, warnings, launch.HOW_TO_FORCE)


def _named(sources: Iterable[PathLike | Sequence[PathLike]]) -> list[str]:
    named: list[str] = []
    for given in sources:
        named += map(_word, [given] if isinstance(given, str | os.PathLike) else given)
    if not named:
        raise UsageError("The list of sources is empty.")
    return named


def _word(source: PathLike) -> str:
    if not isinstance(source, str):
        return str(Path(source).expanduser().absolute())
    # A script that names a folder of its own by this word means the folder.
    return f"./{source}" if source == ENDPOINTS and Path(source).exists() else source


@dataclass
class _Lines(Progress):
    """It tells of each stage in a line, and keeps the warnings for the answer."""

    tell: Say
    warnings: list[str]

    def track(self, stage: str, items: Sequence[Item]) -> Iterable[Item]:
        if items:
            self.say(stage)
        return items

    def say(self, message: str) -> None:
        self.tell(f"{message}...")

    def warn(self, message: str) -> None:
        self.warnings.append(message)
