"""Commands that look after the lake's files: `verify`, `gc`, `export`, `copy` and `where`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perflake.pipelines.api.arguments import pairs
from perflake.pipelines.cli.changes import as_writer
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, tell
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import MARKER, Lake
from perflake.warehouse.words import counted

if TYPE_CHECKING:
    from perflake.warehouse.releases.verify import Verification
    from perflake.warehouse.snapshot import Snapshot

app = typer.Typer()

_BEYOND_REPAIR = (
    "Nothing in the lake can mend that. Restore the files from a backup or, for a raw file, ingest "
    "its source again and repeat this. Failing that, --accept-loss does without them, and ends the "
    "releases that cannot be read."
)


@app.command()
def verify(
    repair: Annotated[
        bool, typer.Option("--repair", help="Mend what can be made again from other files.")
    ] = False,
    accept_loss: Annotated[
        bool,
        typer.Option(
            "--accept-loss",
            help="After repairing, give up lost raw files, end the releases that still cannot be "
            "read, and go on from the newest that can.",
        ),
    ] = False,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Check every manifest, Delta version and hash. The exit status is 1 if any is wrong."""
    from perflake.warehouse.releases.verify import verify as check

    if accept_loss and not repair:
        raise UsageError("--accept-loss goes with --repair.")
    if repair and Lake.locate(lake).mend_marker():
        tell(f"{MARKER}: written again.")
    opened = Lake.open(lake)
    found = _repaired(opened, accept_loss) if repair else check(opened)
    if found.problems or format != Format.TABLE:
        print_records(found.rows(), format, ("path", "problem", "releases"))
    checked = (
        f"{counted(len(found.releases), 'release')} and {counted(len(found.affected), 'file')}"
    )
    if found.problems:
        advice = _BEYOND_REPAIR if repair else "`perflake verify --repair` mends what it can."
        raise PerflakeError(f"{counted(len(found.problems), 'problem')} in {checked}. {advice}")
    tell(f"All is well in {checked}.")


def _repaired(lake: Lake, accept_loss: bool) -> "Verification":
    from perflake.assets.release.rebuild import rebuild
    from perflake.warehouse.releases import repair

    with as_writer(lake) as writer:
        mended, found = repair.repair(writer, rebuild)
        if accept_loss and found.problems:
            for cost in repair.accept_loss(writer, found):
                tell(cost)
            more, found = repair.repair(writer, rebuild)
            mended |= more
    for key, how in mended.items():
        tell(f"{key}: {how}.")
    return found


@app.command()
def gc(
    keep_days: Annotated[
        float | None,
        typer.Option(min=0, max=1e5, help="Keep releases this long after they were replaced."),
    ] = None,
    grace_hours: Annotated[
        float | None,
        typer.Option(min=0, max=1e6, help="Leave their files this long, for open readers."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")] = False,
    lake: LakeOption = None,
) -> None:
    """Merge small files and free space. The defaults are under [retention] in perflake.toml."""
    from perflake.assets.release.upkeep import collect_garbage
    from perflake.warehouse import settings

    opened = Lake.open(lake)
    given = {"keep_days": keep_days, "grace_hours": grace_hours}
    changes = {key: value for key, value in given.items() if value is not None}
    retention = settings.load(opened).retention.model_copy(update=changes)
    with as_writer(opened) as writer:
        collected = collect_garbage(writer, retention, dry_run)
    tell(f"Nothing was changed. A real run would say: {collected}" if dry_run else str(collected))


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE.duckdb")],
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Only the runs and kernel rows with this source, model, hardware, framework, "
            "version, precision or op. A repeated key means any of its values.",
        ),
    ] = None,
    own_prices: Annotated[
        bool, typer.Option("--own-prices", help="Put your own prices into a slice too.")
    ] = False,
    at: AtOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    lake: LakeOption = None,
) -> None:
    """Write a release, or a slice, as one DuckDB file that needs neither the lake nor perflake."""
    from perflake.warehouse.analysis.credits import credits
    from perflake.warehouse.releases import database
    from perflake.warehouse.snapshot import Snapshot

    if own_prices and not where:
        raise UsageError("--own-prices goes with --where. A whole release always has them.")
    terms = [term for word in where or () for term in pairs([word]).items()]
    snapshot = Snapshot.open(lake, at)
    opened, release = snapshot.lake, snapshot.release
    if file.resolve() == opened.database:
        raise PerflakeError(f"{file} is the lake's own database. Name another file.")
    if file.exists() and not force:
        raise PerflakeError(f"{file} exists. --force replaces it.")
    if terms:
        makers = credits(snapshot, _export_slice(snapshot, terms, file, own_prices))
    else:
        with atomic.replacing(file.resolve()) as aside:
            database.build(opened, release, aside, self_contained=True)
        tell(f"Wrote release {release.number} to {_with_size(file)}.")
        tell(
            "It holds everything: any runs and prices of your own, the tags and the journal. "
            "To share only a part, use --where."
        )
        makers = credits(snapshot)
    if makers:
        tell("Whoever passes it on owes these credits, which its lineage.files has for each file:")
        for maker in makers:
            tell(f"  {maker}")


def _export_slice(
    snapshot: "Snapshot", terms: list[tuple[str, str]], file: Path, own_prices: bool
) -> list[str]:
    """Returns the ids of the files behind it."""
    from perflake.warehouse.slices.export import export as write

    written = write(snapshot, terms, file.resolve(), own_prices)
    tell(
        f"Wrote a slice of release {snapshot.release.number} to {_with_size(file)}: "
        f"{counted(written.runs, 'run')} and {counted(written.kernel_rows, 'kernel row')}, "
        f"from {counted(len(written.file_ids), 'file')}."
    )
    for note in written.notes:
        tell(note)
    return written.file_ids


def _with_size(file: Path) -> str:
    return f"{file} ({file.stat().st_size / 1e6:,.1f} MB)"


@app.command()
def copy(
    source: Annotated[str, typer.Argument(help="A lake's folder, or s3://bucket/prefix.")],
    target: Annotated[str, typer.Argument(help="An empty place, or an earlier copy.")],
) -> None:
    """Copy a lake with its history, between folders and buckets. The source is only read."""
    from perflake.warehouse.releases import transfer

    located = Lake.locate(target)
    copied = transfer.copy(Lake.open(source), located)
    tell(
        f"Copied {counted(copied.releases, 'release')} and {counted(copied.files, 'file')} "
        f"({copied.size / 1e6:,.1f} MB) to {located.address}."
    )


@app.command()
def where(lake: LakeOption = None) -> None:
    """Print the path of warehouse.duckdb, after making it ready for stock DuckDB.

    For a bucket, that fetches all tables of the newest release into this machine's cache.
    """
    from perflake.warehouse.releases.connect import fetch_everything
    from perflake.warehouse.storage import cache

    opened = Lake.open(lake)
    fetch_everything(opened)
    if opened.is_in_a_bucket and not cache.leave_untrimmed(opened):
        tell(
            f"The cache is now over {cache.LIMIT_VARIABLE}, so a later perflake command may remove "
            "files that this database reads."
        )
    print(opened.database)
