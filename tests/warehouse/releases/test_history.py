from datetime import UTC, datetime, timedelta

import duckdb
import pytest

import perflake
from perflake.warehouse.releases import manifests
from perflake.warehouse.storage import hashed, locks, raw
from support import configure, gemm_csv, ingest, one, results_md, rows, scaled, write

COUNT = "select count(*) from kernels.gemm"
NOW = ("--keep-days", 0, "--grace-hours", 0)


@pytest.fixture
def three(lake, tmp_path):
    """Three releases of one file, with 24, 28 and 32 rows."""
    for size in (6, 7, 8):
        ingest(lake, write(tmp_path / "a.csv", gemm_csv(ms=range(16, 16 + size))))
    return lake


def test_a_release_is_named_by_number_tag_or_date(three, cli):
    assert cli("tag", "q3", 1).status == 0
    second, today = manifests.load(three, 2).created_at, manifests.load(three, 3).created_at.date()
    for at, count in (
        (1, 24),
        ("q3", 24),
        (second, 28),
        (second.isoformat(), 28),
        (today, 32),
        (None, 32),
    ):
        assert one(three, COUNT, at) == count
    assert cli("sql", f"{COUNT} as n", "--at", "q3", "--format", "csv").out.split()[1] == "24"
    assert [(r["release"], r["tags"]) for r in cli("log", "--format", "json").json()] == [
        (3, []),
        (2, []),
        (1, ["q3"]),
    ]
    assert rows(three, "select release from lineage.releases where 'q3' in tags") == [(1,)]

    for at, words in (
        ("9", "the newest is 3"),
        ("q4", "no release number, tag or date"),
        ("2020-01-01", "no release yet"),
    ):
        assert words in cli("sql", COUNT, "--at", at).err
    assert [cli("tag", name).status for name in ("12", "2026-01-01", "a b", "q3")] == [2, 2, 2, 1]
    assert cli("tag", "q3", "--force").status == 0
    assert one(three, COUNT, "q3") == 32


@pytest.mark.parametrize("kind", ["dataset_id", "file_id"])
def test_a_retraction_survives_fetches_and_copies_and_can_be_undone(lake, tmp_path, cli, kind):
    table = gemm_csv().replace(",0.0069528\n", ",0.0\n", 1)
    ingest(lake, write(tmp_path / "a.csv", table))
    id = one(lake, f"select any_value({kind}) from kernels.gemm")
    assert cli("retract", id).status == 2
    assert cli("retract", id, "--reason", "wrong clocks").status == 0
    gone = "select (select count(*) from kernels.datasets), (select count(*) from quality.findings)"
    assert (one(lake, COUNT), one(lake, COUNT, at=1), rows(lake, gone)) == (0, 24, [(0, 0)])
    assert rows(lake, "select id, reason from lineage.retractions") == [(id, "wrong clocks")]

    assert ingest(lake, tmp_path / "a.csv").release is None
    ingest(lake, write(tmp_path / "copy.csv", table))
    assert one(lake, COUNT) == 0
    cli("gc", *NOW)
    assert cli("retract", id, "--undo").status == 0
    assert (one(lake, COUNT), rows(lake, gone)) == (24, [(1, 1)])


def test_retracting_a_stray_copy_leaves_the_original(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    ingest(lake, write(tmp_path / "copy.csv", gemm_csv()))
    cli(
        "retract",
        one(lake, "select file_id from lineage.files where name = 'copy.csv'"),
        "--reason",
        "stray",
    )
    assert one(lake, COUNT) == 24


def test_a_retracted_run_stays_out_when_its_file_grows(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "a.md", results_md(10, 10, 20)))
    cli(
        "retract",
        one(lake, "select run_id from serving.runs where source_row = 4"),
        "--reason",
        "twice",
    )
    ingest(lake, write(tmp_path / "a.md", results_md(5, 10, 10, 20)))
    assert rows(lake, "select value from serving.metrics order by 1") == [(5,), (10,), (20,)]
    assert cli("retract", "rnothing", "--reason", "x").status == 1


def test_restore_makes_a_new_release_equal_to_an_old_one(three, cli):
    assert cli("restore", 1).status == 0
    assert manifests.load(three, 4).tables == manifests.load(three, 1).tables
    assert (one(three, COUNT), one(three, COUNT, at=3)) == (24, 32)
    assert "already" in cli("restore", 1).err
    assert cli("verify").status == 0


def test_gc_ends_only_old_untagged_releases_and_spares_open_readers(three, cli):
    cli("tag", "keep", 1)
    files = lambda: {*three.tables.rglob("*.parquet"), *three.raw.glob("*/*")}  # noqa: E731
    before = files()
    assert "ended 0 releases" in cli("gc").err
    assert "ended 1 release" in cli("gc", *NOW, "--dry-run").err
    with perflake.open(three.root, at=2) as reader:
        cli("gc", "--keep-days", 0)
        assert reader.execute("select count(latency_ms) from kernels.gemm").fetchall() == [(28,)]
    assert "has expired" in cli("sql", COUNT, "--at", 2).err
    assert files() == before

    cli("gc", *NOW)
    assert len([path for path in before - files() if three.raw in path.parents]) == 1
    assert (one(three, COUNT, "keep"), one(three, COUNT)) == (24, 32)
    assert cli("trace", "a.csv", 2, "--at", "keep").status == cli("verify").status == 0
    assert [r["expired"] for r in cli("log", "--format", "json").json()] == [False, True, False]


def test_retention_counts_from_when_a_release_was_replaced(three, cli, monkeypatch):
    configure(three, "[retention]\nkeep_days = 10")
    assert "ended 0" in cli("gc").err

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(UTC) + timedelta(days=11)

    monkeypatch.setattr("perflake.warehouse.releases.gc.datetime", Later)
    assert "ended 2" in cli("gc").err


def test_gc_spares_what_a_running_ingest_has_fetched(three, cli):
    with locks.running(three):
        path = three.root / hashed.raw_key(raw.keep(three, b"fetched, and in no release yet"))
        cli("gc", *NOW)
        assert path.exists()
    cli("gc", *NOW)
    assert not path.exists()


def test_gc_merges_small_parts_and_their_datasets_stay_separable(lake, tmp_path, cli):
    for n in range(20):
        write(tmp_path / f"in/{n}.csv", gemm_csv(f"build-{n}", latency=scaled(1 + n / 100)))
    ingest(lake, tmp_path / "in")
    everything = "from kernels.gemm order by file_id, source_row"
    before = rows(lake, everything)
    cli("gc", *NOW)
    assert len(list(lake.tables.joinpath("kernels/gemm").glob("*.parquet"))) == 1
    assert rows(lake, everything) == before
    assert cli("diff", 2, 2, "--format", "json").json() == []
    assert ingest(lake, tmp_path / "in").release is None

    cli("retract", before[0][0], "--reason", "one of twenty")
    assert rows(lake, everything) == before[24:]
    assert cli("verify").status == 0


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("raw/*/*", flip),
        ("raw/*/*", lambda path: path.unlink()),
        ("tables/kernels/gemm/*.parquet", flip),
        ("tables/lineage/files/*.parquet", lambda path: path.unlink()),
        (
            "releases/000001.json",
            lambda path: path.write_text(path.read_text().replace("Ingest", "Digest")),
        ),
        ("releases/000001.json", lambda path: path.unlink()),
        ("tables/kernels/gemm/_delta_log", lambda path: next(path.glob("*.json")).write_text("{")),
    ],
)
def test_verify_names_the_damaged_file(reference_copy, cli, pattern, damage):
    staged_only = {*reference_copy.tables.joinpath("lineage/files").glob("*.parquet")} - {
        reference_copy.tables.joinpath("lineage/files") / part
        for part in manifests.newest(reference_copy).tables["lineage.files"].parts
    }
    path = min({*reference_copy.root.glob(pattern)} - staged_only)
    damage(path)
    result = cli("verify", "--format", "json")
    assert result.status == 1
    key = str(path.relative_to(reference_copy.root))
    # The record of the last fetch names the raw files too, and a repair must delete it.
    staged = ["staging/bundled/whole.fetched.json"] if key.startswith("raw") else []
    assert [row["path"] for row in result.json()] == [key, *staged]


def test_an_export_needs_no_lake(three, cli, tmp_path):
    assert cli("export", "out.duckdb", "--at", 2).status == 0
    assert cli("export", "out.duckdb").status == 1
    three.root.rename(tmp_path / "elsewhere")
    with duckdb.connect(
        tmp_path / "out.duckdb", config={"enable_external_access": False}
    ) as connection:
        assert connection.execute(COUNT).fetchall() == [(28,)]
        assert connection.execute("select count(*) > 0 from quality.expectations").fetchall() == [
            (True,)
        ]
