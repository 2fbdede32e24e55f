"""Commands that read files: `ingest` and `check`."""

from pathlib import Path
from typing import Annotated

import typer

from perflake.pipelines.cli.options import FormatOption, LakeOption, SetOption, pairs
from perflake.pipelines.cli.output import Format, print_rows
from perflake.warehouse.storage.lake import Lake

app = typer.Typer()


@app.command()
def ingest(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE|PATH|URL]...",
            help="Configured sources, files, folders, archives, wheels, URLs, or requirements such "
            "as aiconfigurator==0.7.0. Default: the bundled sources.",
        ),
    ] = None,
    supplied: SetOption = None,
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
        _ingest(sources or ["bundled"], pairs(supplied), force, lake)


def _ingest(sources: list[str], context: dict[str, str], force: bool, lake: str | None) -> None:
    from perflake.pipelines.cli import summary
    from perflake.warehouse import settings

    settings.Supplied.of(context)
    settings.load(Lake.locate(lake))
    with summary.Bars() as progress:
        progress.say("Starting Dagster")
        from perflake.pipelines import launch

        opened = Lake.create(lake)
        report = launch.ingest(opened, sources, context, force, progress)
    summary.of_ingest(report, launch.HOW_TO_FORCE)
    if report.failures:
        raise typer.Exit(1)
    if sources == ["bundled"]:
        summary.suggest(opened)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="The file to read.")],
    supplied: SetOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Read and validate a file, and print the rows that would load. Nothing is written.

    The exit status is 1 if the file would be refused.
    """
    from perflake.assets.stage.preview import preview
    from perflake.pipelines.cli import summary
    from perflake.warehouse import settings

    context = settings.Supplied.of(pairs(supplied))
    found = preview(file, context, settings.load(Lake.locate(lake)).catalog)
    print_rows(found.rows.columns, found.rows.iter_rows(), format)
    summary.of_check(found.contents)
