"""Damage is never read as data, and what can be made again is."""

import shutil

import duckdb
import polars as pl
import pytest

import perflake
from perflake.assets.stage import kernels
from perflake.warehouse.errors import Damaged
from perflake.warehouse.releases import compaction, manifests, tags
from perflake.warehouse.releases.history import Retract
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake
from support import (
    assert_is_whole,
    change,
    collect,
    gemm_csv,
    in_delta,
    ingest,
    one,
    results_md,
    rows,
    scaled,
    staged,
    write,
)

SUM = "select round(sum(latency_ms), 6) from kernels.gemm"
REPAIR = "perflake verify --repair"


def fill(lake, folder):
    """Three releases: two tables and some runs, a revision with a new column, and a retraction."""
    files = {"a.csv": gemm_csv(), "b.csv": gemm_csv("2"), "runs.md": results_md(10, 20, 30)}
    ingest(lake, *(write(folder / name, text) for name, text in files.items()))
    ingest(lake, write(folder / "a.csv", gemm_csv(latency=scaled(2)).replace("\n", ",note\n")))
    change(lake, Retract(one(lake, "select min(run_id) from serving.runs"), "a reason"))
    tags.tag(lake, "first", 1)
    return lake


@pytest.fixture
def three(lake, tmp_path):
    return fill(lake, tmp_path)


def everything(lake):
    snapshots = [Snapshot.open(lake.address, n) for n in manifests.retained_numbers(lake)]
    return [
        {name: one.frame(f"from {name} order by all").rows() for name in one.release.tables}
        for one in snapshots
    ]


def forget_cache(lake):
    if lake.is_in_a_bucket:
        shutil.rmtree(lake.root)


def flip(lake, key):
    data = bytearray(lake.store.get(key))
    data[len(data) // 3] ^= 0x10
    lake.store.put(key, bytes(data))


def a_part(lake, table):
    return f"tables/{table.replace('.', '/')}/{min(manifests.newest(lake).tables[table].parts)}"


def test_every_way_to_read_a_damaged_part_fails_and_names_the_repair(any_lake, tmp_path, cli):
    lake = fill(any_lake, tmp_path)
    right = one(lake, SUM)
    flip(lake, key := a_part(lake, "kernels.gemm"))
    forget_cache(lake)

    compare = ["compare", "gemm", "--base", "h200_sxm/vllm/0.12.0", "--to", "h200_sxm/vllm/2"]
    for command in (["sql", SUM], compare, ["export", "out.duckdb"], ["where"], ["verify"]):
        done = cli(*command)
        assert (done.status, REPAIR in done.err, key in done.err + done.out) == (1, True, True)
    with perflake.open() as connection, pytest.raises(duckdb.Error, match=REPAIR):
        connection.cursor().sql(SUM).fetchall()
    with pytest.raises(Damaged, match=REPAIR):
        Snapshot.open().kernel_rows(Snapshot.open().frame("from lineage.pieces"))
    assert one(lake, "select count(*) from serving.runs") == 2

    done = cli("verify", "--repair")
    assert (done.status, f"{key}: rebuilt from the raw files" in done.err) == (0, True)
    assert one(lake, SUM) == right


def test_damage_under_an_open_connection_is_noticed_by_its_next_query(three):
    with perflake.open() as connection:
        connection.sql(SUM).fetchall()
        with (three.root / a_part(three, "kernels.gemm")).open("r+b") as file:
            file.seek(200)
            file.write(b"\xff\xff")
        with pytest.raises(duckdb.Error, match=REPAIR):
            connection.sql(SUM).fetchall()


def test_all_tables_of_all_releases_are_made_again(any_lake, tmp_path, cli, monkeypatch):
    lake = fill(any_lake, tmp_path)
    monkeypatch.setattr(compaction, "FEWEST_TO_MERGE", 2)
    assert collect(lake, keep_days=1).merged_parts == 2
    before = everything(lake)
    lake.store.delete([entry.key for entry in lake.store.list("tables")])
    lake.database.unlink()
    forget_cache(lake)

    assert cli("verify", "--repair").status == 0
    assert everything(lake) == before
    assert_is_whole(lake)
    for number, answers in enumerate(before, 1):
        version = manifests.load(lake, number).tables["kernels.gemm"].version
        found = pl.read_delta(in_delta(lake, "kernels.gemm", version))
        assert found["latency_ms"].sort().to_list() == sorted(
            row[found.columns.index("latency_ms")] for row in answers["kernels.gemm"]
        )
    assert not ingest(lake, write(tmp_path / "c.csv", gemm_csv("3"))).failures


def test_damage_to_any_one_kind_of_file_is_found_and_mended(three, cli):
    before = everything(three)
    for key in (
        a_part(three, "lineage.files"),
        a_part(three, "lineage.retractions"),
        a_part(three, "serving.metrics"),
        three.store.list("spares")[0].key,
        "releases/000001.json",
        "releases/000002.copy",
        "refs/000001.json",
        f"tables/kernels/gemm/_delta_log/{1:020d}.json",
    ):
        for damage in (flip, lambda lake, key: lake.store.delete([key])):
            damage(three, key)
            assert [key.startswith(found) for found in verify(three).problems][-1:] == [True], key
            assert cli("verify", "--repair").status == 0, key
    assert everything(three) == before


@pytest.mark.parametrize("damage", [flip, lambda lake, key: lake.store.delete([key])])
def test_a_lost_newest_manifest_stops_its_readers_and_no_older_ones(
    any_lake, tmp_path, cli, damage
):
    lake = fill(any_lake, tmp_path)
    damage(lake, "releases/000003.json")
    lake.database.unlink()
    for command in (["sql", "select 1"], ["verify"], ["restore", "1"], ["gc"]):
        done = cli(*command)
        assert (done.status, REPAIR in done.err) == (1, True)
    for at in (1, "first", 2):
        assert cli("sql", "from serving.runs", "--at", at, "--format", "json").json()[2]
    assert cli("verify", "--repair").status == 0
    assert one(lake, "select count(*) from serving.runs") == 2


def test_a_damaged_older_manifest_stops_no_later_release(three, tmp_path):
    three.store.delete(["releases/000002.json", "releases/000002.copy"])
    assert ingest(three, write(tmp_path / "c.csv", gemm_csv("3"))).release.number == 4
    assert rows(three, "select release from lineage.releases") == [(1,), (2,), (3,), (4,)]


@pytest.mark.parametrize("lost", ["manifest", "ledger"])
def test_a_loss_beyond_repair_stays_until_a_person_accepts_it(three, tmp_path, cli, lost):
    if lost == "manifest":
        three.store.delete(["releases/000003.json", "releases/000003.copy"])
    else:
        key = a_part(three, "lineage.retractions")
        three.store.delete([key, f"spares/{key[-40:-8]}"])
    done = cli("verify", "--repair")
    assert (done.status, "--accept-loss" in done.err) == (1, True)

    done = cli("verify", "--repair", "--accept-loss")
    assert (done.status, "ended: 3.\nPublished release 4." in done.err) == (0, True)
    assert rows(three, "select count(*), (select release from lineage.lake) from serving.runs") == [
        (3, 4)
    ]
    assert "expired" in cli("sql", "select 1", "--at", 3).err
    assert ingest(three, write(tmp_path / "c.csv", gemm_csv("3"))).release.number == 5
    assert_is_whole(three)


def test_a_part_is_not_replaced_by_rows_that_a_changed_reader_gives(three, cli, monkeypatch):
    harmonise = kernels.harmonise

    def with_other_latencies(*arguments):
        found = harmonise(*arguments)
        return type(found)(**vars(found) | {"rows": found.rows.with_columns(latency_ms=1.0)})

    monkeypatch.setattr(kernels, "harmonise", with_other_latencies)
    flip(three, key := a_part(three, "kernels.gemm"))
    done = cli("verify", "--repair")
    assert (done.status, key in done.out) == (1, True)


def test_a_damaged_raw_file_is_mended_by_its_source(any_lake, tmp_path, cli):
    ingest(any_lake, file := write(tmp_path / "a.csv", gemm_csv()))
    flip(any_lake, any_lake.store.list("raw")[0].key)
    forget_cache(any_lake)
    assert "ingest its source again" in cli("verify", "--repair").err
    ingest(any_lake, file)
    assert cli("verify", "--repair").status == 0


def test_a_lake_goes_on_without_a_raw_file_whose_loss_was_accepted(any_lake, tmp_path, cli):
    ingest(any_lake, file := write(tmp_path / "a.csv", gemm_csv()))
    right = one(any_lake, SUM)
    flip(any_lake, key := any_lake.store.list("raw")[0].key)
    forget_cache(any_lake)
    done = cli("verify", "--repair", "--accept-loss")
    assert (done.status, f"{key} is lost" in done.err) == (0, True)
    assert "loss was accepted" in cli("trace", "a.csv", 2).err

    ingest(any_lake, write(file, gemm_csv(latency=scaled(2))))
    assert cli("restore", 1).status == 0
    assert cli("copy", any_lake.address, tmp_path / "backup").status == 0
    for lake in (any_lake, Lake.open(tmp_path / "backup")):
        assert_is_whole(lake)
        assert one(lake, SUM) == right


@pytest.mark.parametrize("damage", [flip, lambda lake, key: lake.store.delete([key])])
def test_a_damaged_marker_is_written_again(lake, tmp_path, cli, damage):
    ingest(lake, file := write(tmp_path / "a.csv", gemm_csv()))
    lake.store.put("lake.json", b'{"format": 2}')
    damage(lake, "lake.json")
    for command in (["log"], ["ingest", file]):
        assert REPAIR in cli(*command).err
    assert cli("verify", "--repair").status == 0
    assert one(lake, "select count(*) from kernels.gemm") == 24


def test_a_damaged_staged_part_is_cleared_away(lake, tmp_path, cli):
    staged(lake, file := write(tmp_path / "a.csv", gemm_csv()))
    flip(lake, lake.store.list("tables/lineage/files")[0].key)
    with pytest.raises(Damaged):
        ingest(lake, file)
    assert cli("verify", "--repair").status == 0
    assert ingest(lake, file).release.number == 1


def test_a_damaged_block_of_the_database_names_the_repair(reference_copy, cli):
    query = "select sum(hash(t)) from serving.metrics as t"
    right = cli("sql", query).out
    blocks = (
        "select distinct block_id from pragma_storage_info('serving.metrics') where block_id >= 0"
    )
    with reference_copy.database.open("r+b") as file:
        for (block,) in rows(reference_copy, blocks):
            file.seek(3 * 4096 + block * 2**18 + 1000)
            file.write(b"damage")
    done = cli("sql", query)
    assert done.out == right or REPAIR in done.err  # A block may also hold the database's stamp.
    assert cli("verify", "--repair").status == 0
    assert cli("sql", query).out == right
