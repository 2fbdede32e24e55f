import pytest

from perflake.ui.queries import guarded
from perflake.ui.queries.examples import EXAMPLES
from perflake.ui.queries.guarded import Limits
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake


@pytest.mark.parametrize("title", EXAMPLES)
def test_each_example_gives_rows(reference, title):
    rows, has_more = guarded.run(Snapshot.newest(reference), EXAMPLES[title], Limits())
    assert rows.height and not has_more


def test_a_query_on_a_bucket_fetches_what_it_needs(reference, machine, cli):
    cli("copy", reference.address, machine("a", Lake.locate).address)
    query = "select count(*), (select count(*) from journal.fetches) from kernels.gemm"
    rows, _ = guarded.run(Snapshot.newest(machine("b")), query, Limits())
    assert rows.rows() == [(26_040, 1)]


def test_a_query_that_meets_a_damaged_part_names_the_repair(reference_copy):
    snapshot = Snapshot.newest(reference_copy)
    for part in reference_copy.tables.glob("kernels/gemm/*.parquet"):
        part.write_bytes(part.read_bytes() + b"x")
    with pytest.raises(PerflakeError, match=r"^\S+ does not match its hash.*verify --repair`.$"):
        guarded.run(snapshot, "select sum(latency_ms) from kernels.gemm", Limits())


def test_rows_are_limited_and_any_type_arrives(reference):
    query = "-- a note\nselect range a, range a, [1] b, interval 1 day c, 'copy' from range(99);"
    rows, has_more = guarded.run(Snapshot.newest(reference), query, Limits(rows=2))
    assert (rows.row(1), rows.height, has_more) == ((1, 1, "[1]", "1 day", "copy"), 2, True)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("create temp table t as select 1", "Only one query"),
        ("create temp table t as pivot kernels.datasets on op", "Only one query"),
        ("select 1; set threads = 1", "Only one query"),
        ("load httpfs", "Only one query"),
        ("pragma database_size", "Only one query"),
        ("", "Only one query"),
        ("with a as (copy (select 1) to '{lake}/tables/out.csv') select 1", "Only one query"),
        ("from read_text('{outside}')", "read_text is not allowed"),
        ("from '{outside}'", "Permission Error"),
        ("from '{lake}/tables/../../../{outside}'", "Permission Error"),
        (
            "from \"enable_logging\"/**/(storage = 'file', storage_path = '{lake}/tables/log')",
            "enable_logging is not allowed",
        ),
        ("from query('from enable_logging()')", "query is not allowed"),
        ("from lineage.checked('a', 'select 1')", "checked is not allowed"),
        ("select perflake_prepare('a', 'b')", "perflake_prepare is not allowed"),
        ("pivot (select 'é' a from QUERY('select 1')) on a", "query is not allowed"),
    ],
)
def test_nothing_but_reading_the_lake_is_allowed(reference, tmp_path, query, words):
    (outside := tmp_path / "secret.csv").write_text("a\nsecret\n")
    before = sorted(reference.root.glob("tables/*"))
    with pytest.raises(PerflakeError, match=words):
        guarded.run(
            Snapshot.newest(reference), query.format(lake=reference.root, outside=outside), Limits()
        )
    assert sorted(reference.root.glob("tables/*")) == before


@pytest.mark.parametrize(
    ("query", "limits", "words"),
    [
        ("select sum(range) from range(1000000000000)", Limits(seconds=1), "took over 1 s"),
        ("select repeat('x', 900000000) || range from range(9)", Limits(), "(?i)MiB|memory"),
        ("select repeat('x', 9000) from range(999)", Limits(result_mb=1), "over 1 MiB"),
    ],
)
def test_a_query_past_a_limit_is_stopped(reference, query, limits, words):
    with pytest.raises(PerflakeError, match=words):
        guarded.run(Snapshot.newest(reference), query, limits)
