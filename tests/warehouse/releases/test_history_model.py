"""Every kind of change and gc in any order, against a model that fits on a screen."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from perflake.assets.release.step import release
from perflake.warehouse.releases import manifests, tags
from perflake.warehouse.releases.history import Restore, Retract, UndoRetraction
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.storage.lake import Lake
from support import change, collect, configure, gemm_csv, ingest, one, rows, staged, write

names, latencies = st.sampled_from("abc"), st.sampled_from([1.0, 2.0, 3.0])
choices = st.integers(0, 99)


def answer(files, retracted):
    """Each latency that an unretracted file has counts once, unless it went with a retraction."""
    banned = {latency for latency in retracted.values() if latency}
    return Counter(dict.fromkeys({v for n, v in files.items() if n not in retracted} - banned, 24))


class LakeAndModel(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.lake = Lake.create(self.folder / "lake")
        self.files, self.retracted = {}, {}  # name -> latency, and retracted name -> its latency
        self.alive, self.tagged = {}, set()  # release -> its files and retractions
        self.peak_tflops = 100

    def teardown(self):
        try:
            assert not verify(self.lake).problems
            for number, state in self.alive.items():
                assert self.found(number) == answer(*state)
        finally:
            shutil.rmtree(self.folder)

    def found(self, at=None):
        query = "select latency_ms, count(*) from kernels.gemm group by 1"
        return Counter(dict(rows(self.lake, query, at)))

    def piece(self, name, column):
        return one(self.lake, f"select {column} from lineage.pieces where source like '%/{name}'")

    def some_release(self, choice):
        return sorted(self.alive)[choice % len(self.alive)]

    def file(self, name, latency):
        return write(self.folder / name, gemm_csv(device="Acme", latency=lambda *_: latency))

    @initialize(name=names, latency=latencies)
    def first(self, name, latency):
        self.ingest(name, latency)

    @rule(name=names, latency=latencies)
    def ingest(self, name, latency):
        assert not ingest(self.lake, self.file(name, latency)).failures
        self.files = self.files | {name: latency}

    @rule(name=names, latency=latencies)
    def ingest_with_a_gc_between_its_steps(self, name, latency):
        step, keys = staged(self.lake, self.file(name, latency))
        self.gc()
        release(step, keys)
        self.files = self.files | {name: latency}

    @rule()
    def read_every_file_again(self):
        self.peak_tflops += 1
        device = f"[hardware.acme]\nbf16_tflops = {self.peak_tflops}\nbandwidth_gb_s = 4000"
        configure(self.lake, device)
        assert ingest(self.lake).files().height == len(self.files)

    @rule(choice=choices)
    def retract_or_undo(self, choice):
        name = sorted(self.files)[choice % len(self.files)]
        id, is_original = self.piece(name, "dataset_id"), self.piece(name, "duplicate_of is null")
        if name in self.retracted:
            assert change(self.lake, UndoRetraction(id))
            self.retracted = {n: v for n, v in self.retracted.items() if n != name}
        else:
            assert change(self.lake, Retract(id, "a reason"))
            self.retracted = self.retracted | {name: self.files[name] if is_original else None}

    @precondition(lambda self: len(self.alive) > 1)
    @rule(choice=choices)
    def restore(self, choice):
        number = self.some_release(choice)
        change(self.lake, Restore(self.lake, number))
        self.files, self.retracted = self.alive[number]

    @rule(choice=choices)
    def tag(self, choice):
        number = self.some_release(choice)
        self.tagged.add(tags.tag(self.lake, f"tag{number}", number))

    @rule()
    def gc(self):
        ended = collect(self.lake).expired
        assert set(ended) == self.alive.keys() - self.tagged - {manifests.newest_number(self.lake)}
        self.alive = {n: state for n, state in self.alive.items() if n not in ended}

    @invariant()
    def the_lake_answers_as_the_model_does(self):
        state = (self.files, self.retracted)
        assert self.alive.setdefault(manifests.newest_number(self.lake), state) == state
        assert self.found() == answer(*state)


@pytest.mark.parametrize("number", range(4))
def test_the_lake_follows_the_model(number):
    """Four seeds, so that the examples spread over the test processes."""
    machine = seed(number)(type("Seeded", (LakeAndModel,), {}))
    run_state_machine_as_test(machine, settings=settings(max_examples=6, stateful_step_count=15))
