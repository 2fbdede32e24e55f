"""Machines that share a bucket: races, a bad network, kills and gc."""

import itertools
import os
import random
import socket
import subprocess
import threading
import time

import pytest

from dying import is_killed
from perflake.assets.release.step import release
from perflake.warehouse.errors import PerflakeError, StoreError
from perflake.warehouse.releases import intents, manifests, refs, tags
from perflake.warehouse.releases.history import Restore
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.storage.lake import Lake
from support import (
    CLI,
    assert_is_whole,
    change,
    collect,
    configure,
    gemm_csv,
    ingest,
    one,
    results_md,
    rows,
    staged,
    write,
)

VERSIONS = "select list(distinct framework_version order by framework_version) from kernels.gemm"


@pytest.fixture
def table(tmp_path):
    return lambda version, name=None: write(tmp_path / f"{name or version}.csv", gemm_csv(version))


def once(proxy, is_it, interrupt):
    """Call `interrupt` with the first request that is it, in place of passing that on."""
    done = []

    def answer(request):
        if done or not is_it(request):
            return request.pass_on()
        done.append(request)
        return interrupt(request)

    proxy.answer = answer
    return done


def before(proxy, is_it, work):
    """Hold up the first such request until `work` is done."""
    results = []
    once(proxy, is_it, lambda request: (results.append(work()), request.pass_on()))
    return results


def is_commit(request):
    return request.is_commit


def is_deletion(request):
    return request.command == "POST" and b"/tables/" in request.body


def test_writers_that_start_at_once_on_a_new_bucket_all_land(machine, table, tmp_path):
    writers = [
        subprocess.Popen(
            [*CLI, "ingest", table(version)],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PERFLAKE_CACHE": str(tmp_path / "machines" / version)},
        )
        for version in "123"
    ]
    said = [writer.communicate(timeout=400)[1] for writer in writers]
    assert [writer.returncode for writer in writers] == [0, 0, 0], said
    lake = machine("reader", Lake.open)
    assert one(lake, VERSIONS) == ["1", "2", "3"]
    assert one(lake, "select count(distinct dagster_run_id) from journal.fetches") == 3
    assert_is_whole(lake)


def test_the_loser_of_a_race_derives_again_on_top_of_the_winner(proxy, machine, tmp_path):
    a, b = machine("a"), machine("b")
    theirs = write(tmp_path / "theirs.md", results_md(10, 20))
    won = before(proxy, is_commit, lambda: ingest(b, theirs))
    lost = ingest(a, write(tmp_path / "ours.md", results_md(20, 30)))
    assert (won[0].release.number, lost.release.number) == (1, 2)
    assert rows(b, "select count(*), count(duplicate_of) from serving.runs") == [(4, 1)]
    assert_is_whole(b)


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda r: (r.forward(), r.drop(after_s=4)), id="done, but timed out"),
        pytest.param(lambda r: (r.forward(), r.drop()), id="done, but dropped"),
        pytest.param(lambda r: (r.forward(), r.reply(503)), id="done, but 503"),
        pytest.param(lambda r: r.drop(), id="dropped"),
        pytest.param(lambda r: r.reply(409), id="409"),
    ],
)
def test_a_commit_whose_answer_is_lost_is_published_once(proxy, machine, table, monkeypatch, fault):
    monkeypatch.setenv("AWS_TIMEOUT", "3s")
    met = once(proxy, is_commit, fault)
    report = ingest(lake := machine("a"), table("1"))
    assert met
    assert report.release.number == manifests.newest_number(lake) == 1
    assert_is_whole(lake)


def test_all_goes_on_through_503s_and_dropped_and_cut_connections(proxy, machine, table):
    chance, faults = random.Random(0), []

    def flaky(request):
        if chance.random() > 0.12:
            return request.pass_on()
        faults.append(kind := len(faults) % 3)
        if kind == 0:
            return request.reply(503)
        return request.drop() if kind == 1 else request.reply(*request.forward(), cut_at=20)

    proxy.answer = flaky
    assert not ingest(machine("a"), table("1")).failures
    assert not ingest(machine("b"), table("2")).failures
    assert one(machine("c"), VERSIONS) == ["1", "2"]
    assert len(faults) > 20
    proxy.answer = lambda request: request.pass_on()
    assert manifests.newest_number(machine("c")) == 2
    assert_is_whole(machine("c"))


def test_a_store_that_goes_away_during_the_commit_leaves_the_outcome_open(proxy, machine, table):
    lake = machine("a")
    proxy.answer = lambda request: request.reply(503) if request.is_commit else request.pass_on()
    with pytest.raises(StoreError, match="may have been published"):
        ingest(lake, table("1"))
    proxy.answer = lambda request: request.pass_on()
    assert ingest(lake, table("1")).release.number == 1


def test_a_store_that_ignores_the_condition_is_read_but_not_written(proxy, machine, table, cli):
    ingest(lake := machine("a"), table("1"))

    def careless(request):
        if request.headers["If-None-Match"]:
            return request.reply(200, {"ETag": '"1"'}.items())
        return request.pass_on()

    proxy.answer = careless
    new = f"{lake.address}-2"
    for command in (["restore", 1], ["gc"], ["tag", "a"], ["copy", lake.address, new]):
        done = cli(*command)
        assert (done.status, "ignores conditional writes" in done.err) == (1, True)
    with pytest.raises(StoreError, match="ignores conditional writes"):
        ingest(lake, table("2"))
    with pytest.raises(StoreError, match="ignores conditional writes"):
        Lake.create(new)
    assert one(machine("b"), VERSIONS) == ["1"]


def test_a_reader_needs_no_right_to_write(proxy, machine, table):
    ingest(machine("a"), table("1"))
    reads = ("GET", "HEAD")
    proxy.answer = lambda r: r.pass_on() if r.command in reads else r.reply(403)
    lake = machine("b", Lake.open)
    assert one(lake, VERSIONS) == ["1"]
    assert verify(lake).problems == {}


def test_after_a_kill_at_any_write_another_machine_finds_a_whole_release(machine, table):
    ingest(machine("a"), table("0", "one"))
    outcomes = []
    for step in itertools.count(1):
        other, earlier = machine("b"), one(machine("b"), VERSIONS)
        if not is_killed(step, ingest, machine(f"dies-{step}"), table(str(step), "one")):
            break
        found = one(machine("b"), VERSIONS)
        assert found in (earlier, sorted([*earlier, str(step)]))
        outcomes.append(found != earlier)
        assert_is_whole(other)
    assert outcomes.count(False) > 10
    assert outcomes.count(True) > 2


@pytest.fixture
def garbage(proxy, machine, table):
    """The files of version 1 are in the bucket, though no release needs them. `a` has them too."""
    a, b = machine("a"), machine("b")
    ingest(a, table("0"))
    ingest(a, table("1"))
    change(a, Restore(a, 1))
    return a, b


def test_gc_spares_what_a_writer_is_about_to_commit(proxy, garbage, machine, table):
    a, b = garbage
    collected = before(proxy, is_commit, lambda: collect(b))
    ingest(a, table("1"))
    assert collected[0].expired == [1, 2]
    assert one(machine("c"), VERSIONS) == ["0", "1"]
    assert_is_whole(b)


def test_gc_spares_what_was_committed_after_it_chose(proxy, garbage, table):
    a, b = garbage
    landed = before(proxy, lambda r: "/notices/" in r.path, lambda: ingest(a, table("1")))
    collect(b)
    assert landed[0].release.number == 4
    assert_is_whole(b)


def test_a_writer_waits_for_a_deletion_and_uploads_again(proxy, garbage, table):
    a, b = garbage
    writer = threading.Thread(target=ingest, args=(a, table("1")))

    def start_and_let_it_find_the_notice():
        writer.start()
        while sum(verb == "HEAD" and "/notices/" in path for verb, path in proxy.seen) < 2:
            assert writer.is_alive()
            time.sleep(0.1)

    before(proxy, is_deletion, start_and_let_it_find_the_notice)
    assert collect(b).deleted_files
    writer.join()
    assert manifests.newest_number(b) == 4
    assert_is_whole(b)


def test_the_notice_of_a_gc_that_died_lapses(proxy, garbage, table, monkeypatch):
    a, b = garbage
    once(proxy, is_deletion, lambda request: request.reply(403))
    with pytest.raises(StoreError):
        collect(b)
    assert b.store.list("notices")
    monkeypatch.setattr(intents, "NOTICE_LASTS_S", 2)
    assert ingest(a, table("1")).release.number == 4
    assert_is_whole(b)


def test_what_is_staged_on_one_machine_is_safe_from_anothers_gc(machine, table):
    ingest(a := machine("a"), table("0"))
    step, keys = staged(a, table("1"))
    collect(b := machine("b"))
    assert release(step, keys).number == 2
    assert_is_whole(b)


def test_of_a_tag_and_a_gc_on_two_machines_only_one_wins(proxy, garbage):
    a, b = garbage
    before(proxy, lambda r: r.command == "PUT" and "/refs/" in r.path, lambda: tags.tag(a, "x", 1))
    assert collect(b, grace_hours=1).expired == [2]

    change(a, Restore(a, 1))
    tags.untag(a, "x")
    before(proxy, lambda r: r.command == "PUT" and "/refs/" in r.path, lambda: collect(b))
    with pytest.raises(PerflakeError, match="expired"):
        tags.tag(a, "y", 1)
    assert refs.load(b).tags == {}


def test_one_path_on_two_machines_is_two_sources(machine, tmp_path, monkeypatch):
    def nightly(host, speed):
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        ingest(machine(host), write(tmp_path / "out/results.md", results_md(speed)).parent)

    for host, speed in (("first", 10), ("gpu-2", 20), ("gpu-3", 30), ("gpu-2", 21)):
        nightly(host, speed)
    found = (
        "select source, value from serving.metrics join lineage.files using (file_id) order by 2"
    )
    path = tmp_path / "out/results.md"
    assert rows(machine("c"), found) == [
        (str(path), 10),
        (f"gpu-2:{path}", 21),
        (f"gpu-3:{path}", 30),
    ]


def test_the_buckets_settings_are_every_machines(machine, table):
    configure(machine("a"), "[prices]\nh200 = 3.5")
    ingest(b := machine("b"), table("1"))
    assert rows(b, "select hardware, usd_per_gpu_hour from catalog.prices") == [("h200_sxm", 3.5)]
    b.store.delete(["perflake.toml"])
    ingest(b, table("2"))
    assert rows(b, "select hardware, usd_per_gpu_hour from catalog.prices") == []
