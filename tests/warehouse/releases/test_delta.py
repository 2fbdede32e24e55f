"""The Delta tables, as other engines read them."""

import json

import polars as pl
from polars.testing import assert_frame_equal

from perflake.warehouse.releases import checkpoints, manifests
from perflake.warehouse.releases.history import Restore, Retract
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.snapshot import Snapshot
from support import change, collect, gemm_csv, in_delta, ingest, one, results_md, write


def assert_engines_agree(lake, number):
    snapshot = Snapshot.open(lake.address, number)
    pinned = json.loads(lake.store.get(f"releases/{number:06d}.json"))["tables"]
    for name, table in pinned.items():
        expected = snapshot.frame(f"from {name}").select(*table["columns"])
        delta = in_delta(lake, name, None if snapshot.is_newest() else table["version"])
        by_polars = pl.read_delta(
            delta.table_uri, version=table["version"], storage_options=lake.store.options() or None
        )
        for found in (pl.DataFrame(delta.to_pyarrow_table(engine="datafusion")), by_polars):
            assert_frame_equal(found, expected, check_row_order=False)


def test_deltalake_and_polars_give_the_warehouses_rows_at_every_release(any_lake, tmp_path):
    runs = write(tmp_path / "runs.md", results_md(10, 20, 30))
    ingest(any_lake, write(tmp_path / "a.csv", gemm_csv()), runs)
    with_note = gemm_csv(ms=range(16, 23)).replace("\n", ",note\n")
    ingest(any_lake, write(tmp_path / "a.csv", with_note), write(tmp_path / "b.csv", gemm_csv("2")))
    change(any_lake, Retract(one(any_lake, "select min(run_id) from serving.runs"), "a reason"))
    for number in (1, 2, 3):
        assert_engines_agree(any_lake, number)
    assert pl.read_delta(in_delta(any_lake, "kernels.gemm")).height == 52
    assert pl.read_delta(in_delta(any_lake, "serving.runs")).height == 2


def test_a_table_that_a_restore_drops_is_empty_until_it_comes_back(lake, tmp_path):
    ingest(lake, write(tmp_path / "runs.md", results_md(10)))
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    change(lake, Restore(lake, 1))
    assert in_delta(lake, "kernels.gemm").file_uris() == []
    ingest(lake, write(tmp_path / "b.csv", gemm_csv(ms=range(16, 23))))
    assert pl.read_delta(in_delta(lake, "kernels.gemm")).height == 28
    assert verify(lake).problems == {}


def test_gc_gives_a_long_log_a_checkpoint_which_can_be_repaired(
    any_lake, tmp_path, monkeypatch, cli
):
    monkeypatch.setattr(checkpoints, "COMMITS_APART", 2)
    for version in "123":
        ingest(any_lake, write(tmp_path / f"{version}.csv", gemm_csv(version)))
    collect(any_lake, keep_days=1)
    checkpoint = f"tables/kernels/gemm/_delta_log/{2:020d}.checkpoint.parquet"
    assert any_lake.store.size(checkpoint)
    assert verify(any_lake).problems == {}

    any_lake.store.put(checkpoint, b"junk")
    assert list(verify(any_lake).problems) == ["tables/kernels/gemm/_delta_log"]
    assert cli("verify", "--repair").status == 0
    assert_engines_agree(any_lake, manifests.newest_number(any_lake))
