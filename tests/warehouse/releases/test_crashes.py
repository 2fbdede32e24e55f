"""Real processes that are killed, run out of disk, or race each other."""

import os
import resource
import shutil
import subprocess
import sys
from itertools import count

import pytest

from dying import is_killed
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.history import Restore
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.storage.lake import Lake
from support import (
    CLI,
    ROOT,
    assert_is_whole,
    change,
    gemm_csv,
    ingest,
    one,
    results_md,
    rows,
    run_cli,
    write,
)

STATE = "select (select count(latency_ms) from kernels.gemm), (select count(*) from serving.runs)"
OLD, NEW = (24, 1), (28, 2)

# A stock DuckDB session, with no perflake: it prints each state that it sees until told to stop.
READER = f"""
import duckdb, os, sys
while not os.path.exists(sys.argv[2]):
    with duckdb.connect(sys.argv[1], read_only=True) as connection:
        print(*connection.execute('''{STATE}, (select sum(row_count) from kernels.datasets)''').fetchall()[0], flush=True)
"""


def revise(folder, state):
    write(folder / "in/gemm.csv", gemm_csv(ms=range(16, 16 + state[0] // 4)))
    return write(folder / "in/runs.md", results_md(*range(1, state[1] + 1))).parent


def stock_state(lake):
    script = f"import duckdb, sys; print(*duckdb.connect(sys.argv[1], True).execute('{STATE}').fetchall()[0])"
    return tuple(
        map(int, subprocess.check_output([sys.executable, "-c", script, lake.database]).split())
    )


def killed_at_each_flush(lake, tmp_path, work, *arguments):
    """Yields after each kill, and then puts the lake back as it was."""
    pristine = shutil.copytree(lake.root, tmp_path / "pristine")
    for flush in count(1):
        if not is_killed(flush, work, lake, *arguments):
            return
        yield
        shutil.rmtree(lake.root)
        shutil.copytree(pristine, lake.root)


def test_a_kill_at_any_step_of_a_commit_leaves_a_whole_release(lake, tmp_path):
    ingest(lake, revise(tmp_path, OLD))
    ingest(lake, revise(tmp_path, NEW))
    outcomes = []
    for _ in killed_at_each_flush(lake, tmp_path, change, Restore(lake, 1)):
        committed = manifests.newest_number(lake) == 3
        assert stock_state(lake) in ((OLD, NEW) if committed else (NEW,))
        assert rows(lake, STATE) == [OLD if committed else NEW]
        assert_is_whole(lake)
        outcomes.append(committed)
    assert outcomes == sorted(outcomes)
    assert outcomes.count(False) > 1
    assert outcomes.count(True) > 10


def test_an_ingest_that_is_killed_at_any_step_is_finished_by_the_next(lake, tmp_path):
    """From the first byte fetched to the staging record that notes the release."""
    ingest(lake, revise(tmp_path, OLD))
    file = write(tmp_path / "in/gemm.csv", gemm_csv(ms=range(16, 23)))
    kills = 0
    for _ in killed_at_each_flush(lake, tmp_path, ingest, file):
        assert rows(lake, STATE)[0] in (OLD, (28, 1))
        assert not ingest(lake, file).failures
        assert (manifests.newest_number(lake), rows(lake, STATE)) == (2, [(28, 1)])
        assert not verify(lake).problems
        kills += 1
    assert kills > 20


@pytest.mark.parametrize("flush", [13, 40])
def test_a_killed_first_ingest_is_finished_by_the_next(lake, tmp_path, flush):
    assert is_killed(flush, ingest, lake, revise(tmp_path, OLD))
    assert manifests.newest_number(lake) == 0
    assert ingest(lake, revise(tmp_path, NEW)).release.number == 1
    assert rows(lake, STATE) == [NEW]
    assert_is_whole(lake)


@pytest.mark.parametrize("limit", [500, 100_000])
def test_a_failed_write_leaves_the_last_release(lake, tmp_path, limit):
    ingest(lake, revise(tmp_path, OLD))
    ingest(lake, revise(tmp_path, NEW))
    done = run_cli(
        "restore", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert stock_state(lake) == NEW
    assert run_cli("restore", 1).returncode == 0
    assert stock_state(lake) == OLD
    assert_is_whole(lake)


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
    if (
        sys.platform != "linux"
        or os.geteuid()
        or subprocess.run(mount, capture_output=True).returncode
    ):
        pytest.skip("mounting a small file system needs root on Linux")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("free_kb", [0, 1500])
def test_a_full_disk_leaves_the_last_release(small_disk, tmp_path, cli, free_kb):
    lake = Lake.create(small_disk / "lake")
    assert cli("ingest", revise(tmp_path, OLD), "--lake", lake.root).status == 0
    filler = small_disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - free_kb * 1024))
    done = run_cli("ingest", revise(tmp_path, NEW), "--lake", lake.root)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert "space" in done.stderr
    assert stock_state(lake) == rows(lake, STATE)[0] == OLD
    filler.unlink()
    assert cli("ingest", tmp_path / "in", "--lake", lake.root).status == 0
    assert stock_state(lake) == NEW
    assert_is_whole(lake)


def test_two_writers_on_a_new_lake_both_land(tmp_path):
    files = [write(tmp_path / f"{name}.csv", gemm_csv(device=name)) for name in ("H100", "H200")]
    writers = [
        subprocess.Popen([*CLI, "ingest", file], stderr=subprocess.PIPE, text=True)
        for file in files
    ]
    said = [writer.communicate(timeout=240)[1] for writer in writers]
    assert [writer.returncode for writer in writers] == [0, 0], said
    lake = Lake.open()
    assert one(lake, "select count(distinct dagster_run_id) from lineage.releases") == 2
    assert one(lake, "select count(*) from kernels.gemm") == 48


def test_readers_never_fail_or_see_half_a_release_while_writers_race(lake, tmp_path):
    ingest(lake, revise(tmp_path, OLD))
    ingest(lake, revise(tmp_path, NEW))
    stop, seen = tmp_path / "stop", tmp_path / "seen"
    with seen.open("w") as out:
        reader = subprocess.Popen(
            [sys.executable, "-c", READER, lake.database, stop], stdout=out, cwd=ROOT
        )
    try:
        for _ in range(3):
            writers = [
                subprocess.Popen([*CLI, "restore", at], stderr=subprocess.DEVNULL) for at in "12"
            ]
            while any(writer.poll() is None for writer in writers):
                assert rows(lake, STATE)[0] in (OLD, NEW)
            assert [writer.returncode for writer in writers] == [0, 0]
    finally:
        stop.touch()
    assert reader.wait(60) == 0
    assert set(seen.read_text().splitlines()) == {"24 1 24", "28 2 28"}
    assert_is_whole(lake)
