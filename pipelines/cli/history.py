"""Commands about releases: `log`, `tag`, `diff`, `retract` and `restore`."""

from collections import Counter
from typing import Annotated

import typer

from perflake.pipelines.cli.changes import publish_and_tell
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, print_rows, tell
from perflake.warehouse.storage.lake import Lake

app = typer.Typer()

_RELEASE = "A release's number, tag or date."


@app.command()
def log(at: AtOption = None, format: FormatOption = Format.TABLE, lake: LakeOption = None) -> None:
    """List the releases, newest first."""
    from perflake.warehouse.snapshot import Snapshot

    columns = ["release", "created_at", "tags", "expired", "message"]
    columns += [] if format == Format.TABLE else ["dagster_run_id"]
    print_records(Snapshot.open(lake, at).log()[::-1], format, columns)


@app.command()
def tag(
    name: str,
    release: Annotated[str | None, typer.Argument(help=f"{_RELEASE} Default: the newest.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Move the tag if it exists.")] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Remove the tag.")] = False,
    lake: LakeOption = None,
) -> None:
    """Name a release. gc never ends a tagged release."""
    from perflake.warehouse.releases import tags

    if delete:
        tell(f"{name} no longer names release {tags.untag(Lake.open(lake), name)}.")
    else:
        tell(f"{name} names release {tags.tag(Lake.open(lake), name, release, force)}.")


@app.command()
def diff(
    a: Annotated[str, typer.Argument(help=_RELEASE)],
    b: Annotated[str, typer.Argument(help=_RELEASE)],
    dataset: Annotated[
        str | None, typer.Option(metavar="ID", help="Show this dataset shape by shape.")
    ] = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """List which datasets, serving files and prices were added, revised, withdrawn or retracted."""
    from perflake.warehouse.analysis import diff as analysis
    from perflake.warehouse.snapshot import Snapshot

    before, after = Snapshot.open(lake, a), Snapshot.open(lake, b)
    if dataset:
        shapes = analysis.diff_dataset(before, after, dataset)
        print_rows(shapes.columns, shapes.iter_rows(), format)
        changes = Counter(shapes["change"])
    else:
        rows = analysis.diff(before, after)
        if format == Format.TABLE:  # a dataset is known by its target; its path would not fit
            rows = [row | {"name": ""} if row["op"] else row for row in rows]
        print_records(rows, format, analysis.COLUMNS, null="")
        changes = Counter(row["change"] for row in rows)
    summary = ", ".join(f"{count:,} {change}" for change, count in sorted(changes.items()))
    tell(
        f"From release {before.release.number} to {after.release.number}: {summary or 'no change'}."
    )


@app.command()
def retract(
    id: Annotated[str, typer.Argument(help="A dataset_id, file_id or run_id.")],
    reason: Annotated[str, typer.Option(help="Why. It is kept in the history.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Bring back what was retracted.")] = False,
    lake: LakeOption = None,
) -> None:
    """Take a dataset, file or run out of current answers. No fetch brings it back."""
    from perflake.warehouse.releases import history

    opened = Lake.open(lake)
    change = history.UndoRetraction(id, reason) if undo else history.Retract(id, reason)
    publish_and_tell(opened, change, f"{id} is retracted already.")


@app.command()
def restore(
    release: Annotated[str, typer.Argument(help=_RELEASE)], lake: LakeOption = None
) -> None:
    """Make a new release that is equal to an old one."""
    from perflake.warehouse.releases import history

    opened = Lake.open(lake)
    change = history.Restore(opened, release)
    publish_and_tell(opened, change, "The newest release is equal to it already.")
