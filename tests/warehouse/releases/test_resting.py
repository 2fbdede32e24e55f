"""A release loads and writes only the runs that its change can affect, and loses nothing by it."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perflake.assets.release import publish
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.releases import database, manifests, placement
from perflake.warehouse.releases.contents import MAY_REST, Contents
from perflake.warehouse.releases.history import Restore, Retract, UndoRetraction
from perflake.warehouse.releases.resting import StoredRuns
from perflake.warehouse.storage.lake import Lake
from support import assert_is_whole, change, configure, ingest, one, rows, write

HEADER = "model,hardware,concurrency,input_tokens,output_tokens,median_ttft_ms,median_tpot_ms"


def results(runs, digits=4):
    """The same run with other `digits` is a retelling, and with the same ones a copy."""
    lines = (
        f"Llama 3,H200,8,1024,1024,{123.4567 + run:.{digits}f},{23.4512 + run:.{digits}f}"
        for run in runs
    )
    return "\n".join([HEADER, *lines]) + "\n"


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(placement, "PART_ROWS", 7)
    monkeypatch.setattr(placement, "_SMALL_PART_ROWS", 1)


@pytest.fixture
def candidates(monkeypatch):
    found, derive = [], publish.derive
    monkeypatch.setattr(publish, "derive", lambda *a: found.append(derive(*a)) or found[-1])
    return found


def test_a_new_file_loads_and_rewrites_only_its_own_runs_and_their_copies(
    lake, tmp_path, candidates, small_parts, monkeypatch
):
    monkeypatch.setattr(database, "NATIVE_ROWS", 5)
    ingest(lake, *(write(tmp_path / f"{n}.csv", results(range(n, n + 7))) for n in (0, 10, 20)))
    ingest(lake, write(tmp_path / "new.csv", results([50])))
    assert candidates[-1].contents[RUNS].height == 1
    old, new = (manifests.load(lake, number).tables[RUNS.name].parts for number in (1, 2))
    assert [count for part, count in new.items() if part not in old] == [1]

    ingest(lake, write(tmp_path / "console.csv", results([12], digits=2)))
    assert candidates[-1].contents[RUNS].height == 8
    assert rows(lake, "select count(*), count(duplicate_of) from serving.runs") == [(23, 1)]
    assert one(lake, "select count(*) from serving.points where repeats = 22") == 1
    assert_is_whole(lake)


files = st.tuples(
    st.sampled_from("abcd"),
    st.sets(st.integers(0, 9), min_size=1, max_size=3),
    st.sampled_from([2, 3, 4]),
)
steps = st.one_of(
    st.tuples(st.just("write"), files),
    st.tuples(st.just("write"), files),
    st.tuples(st.sampled_from(["remove", "run", "file", "undo", "restore"]), st.integers(0, 99)),
)


@settings(max_examples=6)
@given(st.lists(files, min_size=4, max_size=6), st.lists(steps, min_size=7, max_size=7))
def test_every_release_is_what_loading_all_runs_would_give(monkeypatch, small_parts, first, later):
    derive, rested = publish.derive, []

    def both_ways(lake, base, *rest):
        with monkeypatch.context() as patch:
            patch.setattr(StoredRuns, "may_rest", lambda _: frozenset())
            whole = derive(lake, base, *rest)
        partial = derive(lake, base, *rest)
        rested.append(len(partial.contents.resting))
        after = (manifests.Release(0, None, "", None, c.tables) for c in (whole, partial))
        expected, found = (Contents.of(lake, release) for release in after)
        for table in MAY_REST:
            assert found[table].equals(expected[table])
            assert partial.tables[table.name].rows == whole.tables[table.name].rows
        assert found.frames.keys() == expected.frames.keys()
        assert partial.changes_nothing == whole.changes_nothing
        return partial

    with tempfile.TemporaryDirectory() as name, monkeypatch.context() as patch:
        lake, folder = Lake.create(Path(name, "lake")), Path(name, "in")
        configure(lake, f"[sources.nightly]\nkind = 'folder'\npath = '{folder}'")
        write(folder / "apart.csv", results([70]))
        for file, runs, digits in first:
            write(folder / f"{file}.csv", results(sorted(runs), digits))
        ingest(lake, "nightly")
        patch.setattr(publish, "derive", both_ways)

        def pick(query, choice):
            found = sorted(rows(lake, query))
            return found and found[choice % len(found)][0]

        for kind, what in later:
            if kind == "write":
                write(folder / f"{what[0]}.csv", results(sorted(what[1]), what[2]))
            elif kind == "remove":
                (folder / f"{'abcd'[what % 4]}.csv").unlink(missing_ok=True)
            if kind in ("write", "remove"):
                ingest(lake, "nightly", force=True)
            elif kind == "restore":
                change(lake, Restore(lake, 1 + what % manifests.newest_number(lake)))
            elif kind == "undo":
                if id := pick("select id from lineage.retractions", what):
                    change(lake, UndoRetraction(id))
            elif id := pick(f"select {kind}_id from serving.runs", what):
                change(lake, Retract(id, "a reason"))
    assert any(rested) or not rested
