"""What a machine keeps of a bucket."""

import subprocess
import sys

import pytest

import perflake
from perflake.warehouse.storage import cache
from perflake.warehouse.storage.lake import Lake
from support import collect, gemm_csv, ingest, one, rows, run_cli, staged, write

GEMM = "select count(latency_ms) from kernels.gemm"


def held(lake, table):
    return list(lake.tables.glob(f"kernels/{table}/*.parquet"))


@pytest.fixture
def shared(reference, machine, cli):
    """The bundled sources in a bucket, as a machine sees it that has never read it."""
    assert cli("copy", reference.address, machine("a", Lake.locate).address).status == 0
    return machine("b", Lake.open)


def test_a_query_fetches_only_its_tables_and_only_once(proxy, shared):
    assert one(shared, "select count(*) from serving.results") == 78
    assert len(rows(shared, "show all tables")) > 50
    assert held(shared, "gemm") == held(shared, "context_attention") == []
    assert one(shared, GEMM) == 26_040
    assert (len(held(shared, "gemm")), held(shared, "context_attention")) == (1, [])
    assert not shared.raw.exists()

    proxy.seen.clear()
    assert one(shared, GEMM) == 26_040
    assert [path for _, path in proxy.seen if ".parquet" in path] == []
    assert len(proxy.seen) <= 5


def test_a_cached_file_that_is_damaged_or_gone_is_fetched_again(shared):
    with perflake.open() as connection:
        for spoil in (lambda path: path.write_bytes(b"junk"), lambda path: path.unlink(), str):
            assert connection.sql(GEMM).fetchall() == [(26_040,)]
            spoil(*held(shared, "gemm"))


def test_where_makes_the_database_fit_for_stock_duckdb(shared, cli):
    script = (
        "import duckdb, sys; print(*duckdb.connect(sys.argv[1], True).sql(sys.argv[2]).fetchall())"
    )
    query = f"select ({GEMM}), count(*) from journal.fetches"
    command = [sys.executable, "-c", script, cli("where").out.strip(), query]
    assert subprocess.check_output(command, text=True) == "(26040, 1)\n"


def test_a_command_leaves_the_cache_within_its_limit(shared, monkeypatch):
    monkeypatch.setenv("PERFLAKE_CACHE_GB", "0.0005")
    both = f"select ({GEMM}) + count(latency_ms) as n from kernels.context_attention"
    assert run_cli("sql", both, "--format", "csv").stdout.split() == ["n", "41634"]
    assert 0 <= sum(path.stat().st_size for path in shared.tables.rglob("*.parquet")) <= 500_000
    assert run_cli("sql", GEMM, "--format", "csv").stdout.split()[1] == "26040"


def test_the_least_lately_used_go_first_and_what_is_staged_stays(shared, tmp_path, monkeypatch):
    for table in ("context_attention", "gemm"):
        one(shared, f"select count(*) from kernels.{table}")
    monkeypatch.setenv("PERFLAKE_CACHE_GB", str((held(shared, "gemm")[0].stat().st_size + 9) / 1e9))
    cache.trim(shared, in_use_s=0)
    assert (len(held(shared, "gemm")), held(shared, "context_attention")) == (1, [])

    staged(shared, write(tmp_path / "a.csv", gemm_csv("9")))
    monkeypatch.setenv("PERFLAKE_CACHE_GB", "0")
    cache.trim(shared, in_use_s=0)
    assert [path.stat().st_size < 50_000 for path in held(shared, "gemm")] == [True]


def test_a_bucket_that_was_emptied_and_filled_again_is_not_read_from_the_cache(machine, tmp_path):
    for version in "12":
        ingest(machine("reader"), write(tmp_path / f"{version}.csv", gemm_csv(version)))
    lake = machine("a")
    for folder in ("releases", "tables", "journal"):
        lake.store.delete([entry.key for entry in lake.store.list(folder)])
    ingest(lake, write(tmp_path / "3.csv", gemm_csv("3")))
    found = "select distinct framework_version, (select count(*) from journal.fetches) from kernels.gemm"
    assert rows(machine("reader"), found) == [("3", 1)]


def test_the_journal_is_everyones_and_gc_merges_it(machine, tmp_path):
    fetches = "select list(parse_filename(source) order by logged_at) from journal.fetches"
    for name in "ab":
        ingest(machine(name), write(tmp_path / name, gemm_csv(name)))
    with perflake.open() as open_all_along:
        assert open_all_along.sql(fetches).fetchall() == [(["a", "b"],)]
        collect(lake := machine("c"), keep_days=1)
        assert len(lake.store.list("journal/fetches")) == 1
        ingest(lake, write(tmp_path / "c", gemm_csv("c")))
        assert open_all_along.sql(fetches).fetchall() == [(["a", "b", "c"],)]
