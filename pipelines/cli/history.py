"""Commands about releases: `log`, `tag`, `diff`, `retract` and `restore`."""

from collections import Counter
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated

import typer

from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption, open_lake
from perflake.pipelines.cli.output import Format, print_records, print_rows, tell
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.storage.lake import Lake

if TYPE_CHECKING:
    from perflake.warehouse.releases.commit import Writer

app = typer.Typer()

_RELEASE = "A release's number, tag or date."


def as_writer(lake: Lake) -> AbstractContextManager["Writer"]:
    from perflake.warehouse.releases.commit import writing

    return writing(lake, lambda: tell("Waiting for another writer to finish..."))


def announce(release: Release | None, otherwise: str) -> None:
    tell(f"Published release {release.number}. {release.message}" if release else otherwise)


@app.command()
def log(at: AtOption = None, format: FormatOption = Format.TABLE, lake: LakeOption = None) -> None:
    """List the releases, newest first."""
    opened = open_lake(lake)
    columns = ["release", "created_at", "tags", "expired", "message"]
    columns += [] if format == Format.TABLE else ["dagster_run_id"]
    print_records(manifests.log(opened, manifests.resolve(opened, at))[::-1], format, columns)


@app.command()
def tag(
    name: str,
    release: Annotated[str | None, typer.Argument(help=f"{_RELEASE} Default: the newest.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Move the tag if it exists.")] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Remove the tag.")] = False,
    lake: LakeOption = None,
) -> None:
    """Name a release. gc never ends a tagged release."""
    from perflake.warehouse.releases import history

    if delete:
        tell(f"{name} no longer names release {history.untag(Lake.open(lake), name)}.")
    else:
        tell(f"{name} names release {history.tag(Lake.open(lake), name, release, force)}.")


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
    """List the datasets and serving files that were added, revised, withdrawn or retracted."""
    from perflake.warehouse.analysis import diff as analysis

    opened = open_lake(lake)
    before, after = manifests.resolve(opened, a), manifests.resolve(opened, b)
    if dataset:
        shapes = analysis.diff_dataset(opened, before, after, dataset)
        print_rows(shapes.columns, shapes.iter_rows(), format)
        changes = Counter(shapes["change"])
    else:
        rows = analysis.diff(opened, before, after)
        if format == Format.TABLE:  # a dataset is known by its target; its path would not fit
            rows = [row | {"name": ""} if row["op"] else row for row in rows]
        print_records(rows, format, analysis.COLUMNS, null="")
        changes = Counter(row["change"] for row in rows)
    summary = ", ".join(f"{count:,} {change}" for change, count in sorted(changes.items()))
    tell(f"From release {before.number} to {after.number}: {summary or 'no change'}.")


@app.command()
def retract(
    id: Annotated[str, typer.Argument(help="A dataset_id, file_id or run_id.")],
    reason: Annotated[str, typer.Option(help="Why. It is kept in the history.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Bring back what was retracted.")] = False,
    lake: LakeOption = None,
) -> None:
    """Take a dataset, file or run out of current answers. No fetch brings it back."""
    from perflake.warehouse.releases import history

    with as_writer(open_lake(lake)) as writer:
        change = history.undo_retraction if undo else history.retract
        announce(change(writer, id, reason), f"{id} is retracted already.")


@app.command()
def restore(
    release: Annotated[str, typer.Argument(help=_RELEASE)], lake: LakeOption = None
) -> None:
    """Make a new release that is equal to an old one."""
    from perflake.warehouse.releases import history

    with as_writer(open_lake(lake)) as writer:
        announce(history.restore(writer, release), "The newest release is equal to it already.")
