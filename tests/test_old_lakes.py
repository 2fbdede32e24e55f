"""Lakes that earlier versions wrote. tests/fixtures/README.md says what each holds."""

import json
import tarfile
from pathlib import Path

import pytest

from perflake.warehouse.releases.verify import verify
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake
from support import ROOT, assert_is_whole, gemm_csv, in_delta, ingest, one, rows, scaled, write

DECIDED = {
    "select hardware, count(*) from kernels.gemm group by 1": [("b200_sxm", 48), ("h200_sxm", 8)],
    "select value from serving.metrics where unit = 'tok/s' and value < 50": [(10,), (30,), (42,)],
    "select value, status from serving.claims": [
        (42, "accepted"),
        (900, "proposed"),
        (1200, "rejected"),
    ],
    "select tpot_median_ms from serving.results where 'faster_than_kernels' in flags": [(5,)],
}


def unpacked(name, folder):
    [path] = ROOT.glob(f"tests/fixtures/{name}.tar.*")
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    return Lake.open(folder / "lake")


@pytest.fixture(params=["lake-format-1-decisions", "lake-format-2", "bucket of format 2"])
def decided(request, tmp_path):
    """A lake with each kind of decision."""
    if request.param.startswith("lake"):
        return unpacked(request.param, tmp_path)
    unpacked("lake-format-2", tmp_path)
    store = request.getfixturevalue("machine")("a", Lake.locate).store
    for path in filter(Path.is_file, (tmp_path / "bucket").rglob("*")):
        store.put(path.relative_to(tmp_path / "bucket").as_posix(), path.read_bytes())
    return Lake.open()


def test_a_lake_of_format_1_opens_whole(tmp_path, cli):
    lake = unpacked("lake-format-1", tmp_path)
    counts = """
        select (select count(*) from kernels.gemm), (select count(*) from serving.results),
            (select count(*) from quality.quarantine), (select count(*) from kernels.regressions)
    """
    assert rows(lake, counts, at="first") == [(24, 3, 1, 0)]
    assert rows(lake, counts, at=2) == [(48, 3, 1, 1)]
    assert rows(lake, counts) == [(24, 3, 1, 0)]
    assert one(lake, "select round(sum(latency_ms), 4) from kernels.gemm") == 0.5146
    assert not verify(lake).problems
    assert cli("trace", "old.csv", 26, "--format", "json").json()[0]["line"].endswith("oops")

    assert cli("retract", one(lake, "select id from lineage.retractions"), "--undo").status == 0
    assert not ingest(
        lake, write(tmp_path / "copy.csv", gemm_csv("2", latency=scaled(1.5)))
    ).failures
    assert rows(lake, counts) == [(48, 3, 1, 1)]


def test_every_release_answers_as_it_did_before_and_after_a_new_one(decided, tmp_path):
    answers = json.loads((tmp_path / "answers.json").read_bytes())

    def assert_unchanged(but=()):
        for number, relations in answers.items():
            snapshot = Snapshot.open(decided.address, int(number))
            for name, answer in relations.items():
                if name.startswith(but):
                    continue
                columns = (f'"{column}"::varchar as "{column}"' for column in answer["columns"])
                found = snapshot.frame(f"select {', '.join(columns)} from {name} order by all")
                if name == "lineage.edges":  # Tables of later versions are there too, and empty.
                    found = found.filter(found["downstream"].is_in([*relations]))
                assert [list(row) for row in found.rows()] == answer["rows"], (number, name)
        assert not verify(decided).problems

    assert len(answers) == 7
    assert_unchanged()
    assert ingest(decided, write(tmp_path / "a.csv", gemm_csv("9"))).release.number == 8
    # The journal belongs to no release, so it grows under all of them.
    assert_unchanged(but=("journal.", "quality.expectations", "estimates."))


def test_decisions_survive_when_the_files_are_read_again(tmp_path, cli):
    lake = unpacked("lake-format-1-decisions", tmp_path)
    assert ingest(lake).files().height == 10
    for at in (7, 8):
        assert {query: sorted(rows(lake, query, at)) for query in DECIDED} == DECIDED

    # The retracted table is now read as float16 and not as bf16, so its rows are others.
    retracted = one(lake, "select id from lineage.retractions where kind = 'dataset'")
    assert cli("retract", retracted, "--undo").status == 0
    dtypes = "select gemm_dtype, count(*) from kernels.gemm where hardware = 'h100_sxm' group by 1"
    assert rows(lake, dtypes) == [("fp16", 24)]


def test_format_1_is_read_as_it_is_and_the_first_write_only_adds_to_it(tmp_path, cli):
    lake = unpacked("lake-format-1", tmp_path)
    kept = (
        path for name in ("releases", "tables", "raw") for path in (lake.root / name).rglob("*")
    )
    before = {path: path.read_bytes() for path in kept if path.is_file()}
    assert cli("verify").status == cli("log").status == 0
    assert lake.marker().format == 1

    assert cli("tag", "second", 2).status == 0
    assert lake.marker().format == 2
    assert {path: path.read_bytes() for path in before} == before
    assert rows(lake, "select tags from lineage.releases") == [(["first"],), (["second"],), ([],)]

    for lost in ("releases/000003.json", *(lake.tables / "lineage/retractions").glob("*.parquet")):
        (lake.root / lost).unlink()
    assert cli("verify", "--repair").status == 0
    assert one(lake, "select count(*) from lineage.retractions") == 1


def test_the_migration_undoes_what_a_dead_writer_of_format_1_left_in_delta(tmp_path):
    lake = unpacked("lake-format-1", tmp_path)
    gemm = in_delta(lake, "kernels.gemm")
    (lake.root / "releases/unfinished").touch()
    torn = lake.tables / f"kernels/gemm/_delta_log/{gemm.version() + 1:020d}.json"
    torn.write_text('{"add": {"pa')
    assert ingest(lake, write(tmp_path / "a.csv", gemm_csv("9"))).release.number == 4
    assert_is_whole(lake)
    assert in_delta(lake, "kernels.gemm").metadata().id == gemm.metadata().id


def test_a_lost_newest_manifest_of_format_1_is_noticed(tmp_path, cli):
    lake = unpacked("lake-format-1", tmp_path)
    assert cli("log").status == 0
    (lake.root / "releases/000003.json").unlink()
    for command in (["sql", "select 1"], ["verify"], ["sql", "select 1"], ["verify", "--repair"]):
        done = cli(*command)
        assert (done.status, "000003.json" in done.out + done.err) == (1, True)
