"""The published lake, as other programs find it."""

import gc
import json
import shutil

import duckdb
import pytest

import perflake
from perflake.warehouse.catalog.relations.views import FETCHES
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.storage import journal
from perflake.warehouse.storage.lake import FORMAT, Lake
from support import gemm_csv, ingest, one, rows, write

PUBLIC = {
    "kernels.gemm": "dataset_id hardware framework framework_version kernel_source gemm_dtype m n k latency_ms flags file_id source_row tflops gbytes_per_s roofline_fraction",
    "kernels.moe": "dataset_id op_name moe_dtype num_tokens latency_ms tflops",
    "kernels.datasets": "dataset_id op hardware framework framework_version row_count status timing_method",
    "serving.runs": "run_id model hardware gpu_count framework precision input_tokens output_tokens concurrency flags duplicate_of file_id source_row",
    "serving.metrics": "run_id metric stat value unit",
    "serving.results": "run_id model",
    "serving.claims": "claim_id metric stat value unit quote status file_id",
    "quality.findings": "check severity explanation file_id source_row",
    "quality.quarantine": "check severity explanation file_id source_row raw_row",
    "lineage.files": "file_id name origin sha256 licence",
    "lineage.releases": "release created_at message tags",
    "lineage.edges": "upstream downstream",
}


def stock(lake):
    config = {"autoload_known_extensions": False, "autoinstall_known_extensions": False}
    return duckdb.connect(lake.database, read_only=True, config=config)


def test_stock_duckdb_reads_every_relation_and_each_column_has_a_comment(reference):
    with stock(reference) as connection:
        listed = "select schema_name || '.' || table_name, column_name, comment from duckdb_columns() where not internal"
        columns = connection.execute(listed).fetchall()
        assert all(comment for _, _, comment in columns)
        for relation in {relation for relation, _, _ in columns}:
            connection.execute(f"from {relation} limit 1").fetchall()
    for relation, names in PUBLIC.items():
        assert set(names.split()) <= {column for r, column, _ in columns if r == relation}


@pytest.mark.parametrize(
    "statement",
    ["create table t as select 1", "delete from serving.runs", "drop view kernels.gemm"],
)
def test_a_connection_cannot_write(reference, statement):
    with (
        perflake.open(reference.root) as connection,
        pytest.raises(duckdb.Error, match="read-only"),
    ):
        connection.execute(statement)


def test_an_open_connection_keeps_its_release_and_a_new_one_sees_the_next(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    with perflake.open(lake.root) as early:
        ingest(lake, write(tmp_path / "a.csv", gemm_csv(ms=range(16, 23))))
        assert early.execute("select count(*) from kernels.gemm").fetchall() == [(24,)]
        assert one(lake, "select count(*) from kernels.gemm") == 28


def test_another_lakes_database_can_be_attached(reference, lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    for connection in (duckdb.connect(), perflake.open(lake.root)):
        with connection:
            connection.execute(f"attach '{reference.database}' as other (read_only)")
            assert connection.sql("select count(*) from other.kernels.gemm").fetchall() == [
                (26_040,)
            ]


def test_a_cursor_outlives_its_connection(reference):
    cursor = perflake.open(reference.root).cursor()
    gc.collect()
    assert cursor.sql("select count(*) from kernels.gemm").fetchall() == [(26_040,)]


@pytest.mark.parametrize("name", ["moved", "it's [a] k=v *lake* 100% ü"])
def test_a_moved_lake_is_relinked_by_the_first_command(reference_copy, tmp_path, cli, name):
    assert one(reference_copy, "select count(*) from kernels.gemm") == 26_040
    moved = Lake.open(shutil.move(reference_copy.root, tmp_path / name))
    assert cli("log", "--lake", moved.root).status == 0
    with stock(moved) as connection:
        assert connection.execute("select count(*) from kernels.gemm").fetchall() == [(26_040,)]
    assert ingest(moved, write(tmp_path / "a.csv", gemm_csv("9"))).release.number == 2
    assert not verify(moved).problems


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"junk")]
)
def test_the_database_is_derived_and_is_built_again(reference_copy, damage):
    damage(reference_copy.database)
    assert one(reference_copy, "select count(*) from serving.results") == 78


def test_a_lake_that_cannot_be_written_to_is_still_read(reference_copy):
    shutil.rmtree(reference_copy.locks)
    reference_copy.locks.touch()  # permissions would not stop root
    assert one(reference_copy, "select count(*) from kernels.gemm") == 26_040


def test_a_torn_journal_line_costs_only_itself(lake):
    journal.append(lake, FETCHES, [{"source": "a"}])
    with journal.path_of(lake, FETCHES.name).open("a") as file:
        file.write('{"logged_at": "2026-')
    journal.append(lake, FETCHES, [{"source": "b"}])
    assert rows(lake, "select source from journal.fetches") == [("a",), ("b",)]


def test_a_newer_format_is_refused_and_left_alone(lake, cli):
    (lake.root / "lake.json").write_text(json.dumps({"format": FORMAT + 1}))
    before = sorted(lake.root.rglob("*"))
    for command in (["sql", "select 1"], ["ingest"], ["gc"], ["verify"]):
        result = cli(*command)
        assert (result.status, "Upgrade perflake" in result.err) == (1, True)
    assert sorted(lake.root.rglob("*")) == before
    with pytest.raises(PerflakeError, match="newer"):
        perflake.open(lake.root)
