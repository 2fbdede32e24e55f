"""Commands that read a release: `sql` and `trace`."""

import sys
from itertools import chain
from typing import Annotated

import typer

import perflake
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, harmless, print_records, print_rows
from perflake.warehouse.errors import PerflakeError, UsageError

app = typer.Typer()

_FETCH_ROWS = 10_000


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL, or - to read it from standard input.")],
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Run a query on the warehouse, read-only. `show all tables` lists what is there."""
    import duckdb

    from perflake.warehouse.sql.errors import explained

    query = sys.stdin.read() if query == "-" else query
    if not query.strip():
        raise UsageError("The query is empty.")
    try:
        with perflake.open(lake, at) as connection, explained():
            connection.execute(query)
            columns = [column[0] for column in connection.description or ()]
            batches = iter(lambda: connection.fetchmany(_FETCH_ROWS), [])
            if columns:
                print_rows(columns, chain(next(batches, []), chain.from_iterable(batches)), format)
    except duckdb.Error as error:
        raise PerflakeError(str(error)) from None


@app.command()
def trace(
    file_id: Annotated[str, typer.Argument(help="A row's file_id, or the file's name.")],
    row: Annotated[int, typer.Argument(help="The row's source_row.")],
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Show the line that a row was read from, with its file, origin and release."""
    from perflake.warehouse.analysis.trace import trace as follow
    from perflake.warehouse.snapshot import Snapshot

    found = follow(Snapshot.open(lake, at), file_id, row)
    if format != Format.TABLE:
        print_records([found], format)
        return
    for key, value in found.items():
        for item in value if isinstance(value, list) else [value]:
            print(f"{key:<12}{harmless(str('unknown' if item is None else item))}")
