import pytest

from perflake.warehouse.releases import tags
from perflake.warehouse.releases.history import Retract
from perflake.warehouse.storage.lake import Lake
from support import assert_is_whole, change, collect, configure, gemm_csv, ingest, one, rows, write

ANSWERS = (
    "from kernels.gemm order by all",
    "from lineage.releases",
    "from lineage.retractions",
    "from journal.fetches",
)


def answers(lake):
    return [rows(lake, query, at) for at in ("second", None) for query in ANSWERS]


def test_a_lake_goes_to_a_bucket_and_back_with_its_history(lake, machine, tmp_path, cli):
    configure(lake, "[prices]\nh200 = 3.5")
    for version in "123":
        ingest(lake, write(tmp_path / "a.csv", gemm_csv(version)))
    change(lake, Retract(one(lake, "select min(dataset_id) from kernels.datasets"), "a reason"))
    tags.tag(lake, "second", 2)
    collect(lake)
    bucket = machine("a", Lake.locate)

    assert "Copied 4 releases" in cli("copy", lake.address, bucket.address).err
    bucket = machine("b", Lake.open)
    assert answers(bucket) == answers(lake)
    assert ingest(bucket, tmp_path / "a.csv").release is None
    assert_is_whole(bucket)

    assert cli("copy", bucket.address, tmp_path / "back").status == 0
    ingest(bucket, write(tmp_path / "b.csv", gemm_csv("4")))
    assert "Copied 1 release " in cli("copy", bucket.address, tmp_path / "back").err
    back = Lake.open(tmp_path / "back")
    assert answers(back) == answers(bucket)
    assert (back.root / "perflake.toml").read_text() == "[prices]\nh200 = 3.5"
    assert_is_whole(back)


@pytest.mark.parametrize(
    ("target", "words"), [("other", "releases of its own"), ("lake/inner", "into itself")]
)
def test_a_copy_overwrites_no_lake(lake, tmp_path, cli, target, words):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    ingest(other := Lake.create(tmp_path / "other"), write(tmp_path / "b.csv", gemm_csv("2")))
    assert words in cli("copy", lake.address, tmp_path / target).err
    assert one(other, "select distinct framework_version from kernels.gemm") == "2"


def test_an_interrupted_copy_takes_no_write_and_is_finished_by_the_next(lake, tmp_path, cli):
    ingest(lake, file := write(tmp_path / "a.csv", gemm_csv()))
    cli("copy", lake.address, target := tmp_path / "copy")
    (target / "lake.json").unlink()  # It is written last.
    assert "a copy was interrupted" in cli("ingest", file, "--lake", target).err
    assert cli("copy", lake.address, target).status == 0
    assert_is_whole(Lake.open(target))


def test_damage_is_not_copied(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    next(lake.tables.glob("kernels/gemm/*.parquet")).write_bytes(b"junk")
    assert "verify --repair" in cli("copy", lake.address, tmp_path / "copy").err
    assert not Lake.locate(tmp_path / "copy").exists()
