"""The `perflake` command. Each command imports what it needs when it runs, so `sql` starts fast."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

import perflake
from perflake.pipelines.cli import (
    bench,
    compare,
    estimate,
    explain,
    history,
    ingest,
    plan,
    predict,
    query,
    review,
    serving,
    sources,
    sweep,
    trend,
    up,
    upkeep,
)
from perflake.pipelines.cli.options import LakeOption
from perflake.pipelines.cli.output import tell
from perflake.warehouse.errors import PerflakeError, UsageError

app = typer.Typer(
    help="A versioned lakehouse of LLM inference performance. Start with `perflake ingest`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    ingest,
    sources,
    query,
    compare,
    trend,
    estimate,
    explain,
    predict,
    plan,
    serving,
    review,
    bench,
    sweep,
    history,
    upkeep,
    up,
):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"perflake {perflake.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    lake: LakeOption = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    if lake:
        os.environ["PERFLAKE_LAKE"] = lake


def main() -> None:
    gc.set_threshold(50_000, 20, 20)  # importing Dagster makes many objects, and no garbage
    atexit.register(gc.freeze)  # and searching them for some would only hold up the exit
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not stop output in an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="perflake")
    except (PerflakeError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
