"""A publisher's CSV file, which is known by the columns that its declaration names."""

from collections.abc import Callable, Sequence

from perflake.assets.read.reading import Reading, Run
from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading, Table
from perflake.assets.read.tools.record import Record, runs_of
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.publishers import Publisher
from perflake.warehouse.storage.content import Content


def tables_of(publisher: Publisher, content: Content) -> list[Table]:
    keys = {slug(field) for field in publisher.fields()}

    def accepts(headings: Sequence[Heading]) -> bool:
        return keys <= {heading.key for heading in headings}

    return find_tables(content, Header(max(sorted(keys), key=len).replace("_", "."), accepts))


def read_runs(
    publisher: Publisher, content: Content, figures: str, run: Callable[[Record], Run]
) -> Reading | None:
    """`figures` is a pattern for the columns that may have fractions."""
    if not (tables := tables_of(publisher, content)):
        return None

    def named(record: Record) -> Run:
        if not record.fields.get("model"):
            record.fail("missing_value", "The model is missing.")
        return run(record)

    runs = [r for table in tables for r in runs_of(publisher.name, table, figures, named, ["date"])]
    return Reading(sum(table.rows_in for table in tables), runs=runs, publisher=publisher)
