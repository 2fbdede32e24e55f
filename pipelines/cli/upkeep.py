"""Commands that look after the lake's files: `verify`, `gc` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from perflake.pipelines.cli.changes import as_writer
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, tell
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.words import counted

app = typer.Typer()


@app.command()
def verify(format: FormatOption = Format.TABLE, lake: LakeOption = None) -> None:
    """Check every manifest, Delta version and hash. The exit status is 1 if any is wrong."""
    from perflake.warehouse.releases.verify import verify as check

    found = check(Lake.open(lake))
    if found.problems or format != Format.TABLE:
        print_records(found.rows(), format, ("path", "problem", "releases"))
    checked = f"{counted(found.releases, 'release')} and {counted(len(found.affected), 'file')}"
    if found.problems:
        raise PerflakeError(f"{counted(len(found.problems), 'problem')} in {checked}.")
    tell(f"All is well in {checked}.")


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
    at: AtOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    lake: LakeOption = None,
) -> None:
    """Write a release as one DuckDB file that needs neither the lake nor perflake."""
    from perflake.warehouse.releases import database
    from perflake.warehouse.snapshot import Snapshot

    snapshot = Snapshot.open(lake, at)
    opened, release = snapshot.lake, snapshot.release
    if file.resolve() == opened.database:
        raise PerflakeError(f"{file} is the lake's own database. Name another file.")
    if file.exists() and not force:
        raise PerflakeError(f"{file} exists. --force replaces it.")
    with atomic.replacing(file.resolve()) as aside:
        database.build(opened, release, aside, self_contained=True)
    tell(f"Wrote release {release.number} to {file} ({file.stat().st_size / 1e6:,.1f} MB).")
