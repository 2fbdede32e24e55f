"""Commands that read files: `ingest` and `check`."""

from pathlib import Path
from typing import Annotated

import typer

import perflake
from perflake.pipelines.api.arguments import pairs
from perflake.pipelines.cli.options import FormatOption, LakeOption, SetOption
from perflake.pipelines.cli.output import Format, print_frame
from perflake.warehouse.storage.lake import Lake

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
        from perflake.pipelines.cli import gaps, summary

        with summary.Bars() as progress:
            found = perflake.ingest.answer(
                *sources or (),
                set=supplied,
                override=override,
                map=mapped,
                force=force,
                lake=lake,
                progress=progress,
            )
    summary.of_ingest(found)
    if found.gaps:
        gaps.tell_of(found.gaps, found.sources, found.report.lake)
    if found.error:
        raise typer.Exit(1)
    if found.sources == ["bundled"]:
        summary.suggest(found.report.lake)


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

    given = Given.of(pairs(supplied), pairs(override), pairs(mapped))
    found = preview(file, given, settings.load(Lake.locate(lake)).catalog)
    print_frame(found.rows, format)
    summary.of_check(found.contents)
