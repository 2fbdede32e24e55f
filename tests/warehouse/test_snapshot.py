import json
import shutil
import subprocess
import sys

import pytest

from perflake.warehouse.analysis import regressions
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import COMPARISONS, PIECES, TABLES
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake
from support import configure, gemm_csv, ingest, one, results_md, rows, scaled, write


@pytest.fixture
def retracted(lake, tmp_path, cli):
    """Of three tables, two runs and one model configuration, one of each is retracted."""
    for version, factor in (("1", 1), ("2", 2), ("3", 1e-5)):
        write(tmp_path / f"in/{version}.csv", gemm_csv(version, latency=scaled(factor)))
    write(tmp_path / "in/runs.md", results_md(10, 20))
    write(tmp_path / "in/config.json", json.dumps({"architectures": ["LlamaForCausalLM"]}))
    ingest(lake, tmp_path / "in", force=True)
    for query in (
        "select file_id from lineage.files where name = '3.csv'",
        "select file_id from upstream.model_configs",
        "select run_id from serving.metrics where value = 20",
    ):
        assert cli("retract", one(lake, query), "--reason", "wrong").status == 0
    return lake


def test_each_table_has_the_rows_that_sql_shows(retracted):
    published = Snapshot.open(retracted.root)
    contents = Contents.of(retracted, published.release)
    for snapshot in (published, Snapshot.of_candidate(retracted, published.release, contents)):
        for name, table in TABLES.items():
            assert snapshot[table].rows() == rows(retracted, f"from {name}"), name
        assert (snapshot[RUNS].height, snapshot.held_back(RUNS).height) == (1, 1)


def test_a_candidate_is_compared_without_a_database(retracted, monkeypatch):
    base = Snapshot.open(retracted.root).release
    contents = Contents.of(retracted, base).replace(COMPARISONS, COMPARISONS.frame())
    monkeypatch.delattr("duckdb.connect")
    found = regressions.comparisons(Snapshot.of_candidate(retracted, base, contents))
    assert found.select("base_version", "framework_version", "verdict").rows() == [
        ("1", "2", "slower")
    ]


def test_the_catalog_is_that_of_the_release(lake, tmp_path):
    for bandwidth in (1000, 2000):
        device = f"[hardware.ours]\nbandwidth_gb_s = {bandwidth}\naliases = ['rig {bandwidth}']"
        configure(lake, device)
        ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    first, second = (Snapshot.open(lake.root, at).catalog for at in (1, 2))
    assert [c.devices["ours"].bandwidth_gb_s for c in (first, second)] == [1000, 2000]
    assert [c.canonical("hardware", "Rig 1000") for c in (first, second)] == ["ours", "rig_1000"]


def test_opening_a_moved_lake_relinks_its_database(reference, tmp_path):
    moved = Lake.locate(shutil.copytree(reference.root, tmp_path / "moved"))
    copied = moved.database.read_bytes()
    assert Snapshot.open(moved.root).is_newest()
    assert moved.database.read_bytes() != copied


def test_a_lake_that_is_not_there_is_empty_and_stays_away(tmp_path):
    snapshot = Snapshot.newest(Lake.locate(tmp_path / "none"))
    assert (snapshot[PIECES].height, snapshot.log(), list(tmp_path.iterdir())) == (0, [], [])


def test_plain_sql_does_not_wait_for_polars_to_be_imported(reference):
    command = ["-X", "importtime", "-m", "perflake.pipelines.cli", "sql", "from kernels.datasets"]
    result = subprocess.run(
        [sys.executable, *command, "--lake", reference.root], capture_output=True, text=True
    )
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "context_attention" in result.stdout
    assert imported & {"duckdb", "polars"} == {"duckdb"}
