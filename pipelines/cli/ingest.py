"""Commands that read files: `ingest` and `check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perflake.pipelines.cli.options import FormatOption, LakeOption, SetOption, pairs
from perflake.pipelines.cli.output import Format, print_rows
from perflake.warehouse.built_in_sources import ENDPOINTS
from perflake.warehouse.storage.lake import Lake

if TYPE_CHECKING:
    from perflake.assets.fetch.given import Typed

app = typer.Typer()

OverrideOption = Annotated[
    list[str] | None,
    typer.Option(
        "--override",
        metavar="KEY=VALUE",
        help="Correct what the files state, such as gpu_count=8. No value undoes it.",
    ),
]
MapOption = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="COLUMN=FIELD",
        help="Name a column, such as Users=concurrency or 'Wait=p99 TTFT (s)'.",
    ),
]


def _typed(
    supplied: list[str] | None, override: list[str] | None, mapped: list[str] | None
) -> "Typed":
    return {"supplied": pairs(supplied), "override": pairs(override), "map": pairs(mapped)}


@app.command()
def ingest(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE|PATH|URL]...",
            help="`public` for all public sources, names that `perflake sources` lists, files, "
            "folders, archives, wheels, URLs, or requirements such as aiconfigurator==0.7.0. "
            "Default: the bundled sources.",
        ),
    ] = None,
    supplied: SetOption = None,
    override: OverrideOption = None,
    mapped: MapOption = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Publish despite a sudden loss of rows or a jump in latencies."
        ),
    ] = False,
    lake: LakeOption = None,
) -> None:
    """Fetch, read, validate and publish a release, as a Dagster run."""
    from perflake.validations.releases import judge

    with judge.started_early():
        _ingest(sources or ["bundled"], _typed(supplied, override, mapped), force, lake)


def _ingest(sources: list[str], typed: "Typed", force: bool, lake: str | None) -> None:
    from perflake.assets.fetch.given import Given
    from perflake.pipelines.cli import gaps, summary
    from perflake.warehouse import settings

    # A script that names a folder of its own by this word means the folder.
    sources = [f"./{one}" if one == ENDPOINTS and Path(one).exists() else one for one in sources]
    Given.of(**typed)
    settings.load(Lake.locate(lake))
    with summary.Bars() as progress:
        progress.say("Starting Dagster")
        from perflake.pipelines import launch

        opened = Lake.create(lake)
        report = launch.ingest(opened, sources, typed, force, progress)
    summary.of_ingest(report, launch.HOW_TO_FORCE)
    if sources != ["bundled"]:
        gaps.tell_of(report, sources)
    if report.failures:
        raise typer.Exit(1)
    if sources == ["bundled"]:
        summary.suggest(opened)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="The file to read.")],
    supplied: SetOption = None,
    override: OverrideOption = None,
    mapped: MapOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Read and validate a file, and print the rows that would load. Nothing is written.

    The exit status is 1 if the file would be refused.
    """
    from perflake.assets.fetch.given import Given
    from perflake.assets.stage.preview import preview
    from perflake.pipelines.cli import summary
    from perflake.warehouse import settings

    given = Given.of(**_typed(supplied, override, mapped))
    found = preview(file, given, settings.load(Lake.locate(lake)).catalog)
    print_rows(found.rows.columns, found.rows.iter_rows(), format)
    summary.of_check(found.contents)
