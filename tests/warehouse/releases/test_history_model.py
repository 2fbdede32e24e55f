"""Ingest, retract, restore, tag and gc in any order, against a model that fits on a screen."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from perflake.warehouse.releases import history, manifests
from perflake.warehouse.releases.commit import writing
from perflake.warehouse.releases.gc import collect
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.settings import Retention
from perflake.warehouse.storage.lake import Lake
from support import gemm_csv, ingest, one, rows, write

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
        self.states = [({}, {})]  # by release: name -> latency, and retracted name -> its latency
        self.tagged, self.ended = set(), {0}

    def teardown(self):
        try:
            assert not verify(self.lake).problems
            for number in self.alive():
                assert self.found(number) == answer(*self.states[number])
        finally:
            shutil.rmtree(self.folder)

    def alive(self):
        return sorted(set(range(len(self.states))) - self.ended)

    def found(self, at=None):
        return Counter(
            dict(rows(self.lake, "select latency_ms, count(*) from kernels.gemm group by 1", at))
        )

    def piece(self, name, column):
        return one(self.lake, f"select {column} from lineage.pieces where source like '%/{name}'")

    @initialize(name=names, latency=latencies)
    def first(self, name, latency):
        self.ingest(name, latency)

    @rule(name=names, latency=latencies)
    def ingest(self, name, latency):
        files, retracted = self.states[-1]
        assert not ingest(
            self.lake, write(self.folder / name, gemm_csv(latency=lambda *_: latency))
        ).failures
        if files.get(name) != latency:
            self.states.append((files | {name: latency}, retracted))

    @rule(choice=choices)
    def retract_or_undo(self, choice):
        files, retracted = self.states[-1]
        name = sorted(files)[choice % len(files)]
        id, is_original = self.piece(name, "dataset_id"), self.piece(name, "duplicate_of is null")
        with writing(self.lake) as writer:
            if name in retracted:
                history.undo_retraction(writer, id)
                self.states.append((files, {n: v for n, v in retracted.items() if n != name}))
            else:
                history.retract(writer, id, "a reason")
                self.states.append(
                    (files, retracted | {name: files[name] if is_original else None})
                )

    @precondition(lambda self: len(self.alive()) > 1)
    @rule(choice=choices)
    def restore(self, choice):
        number = self.alive()[choice % len(self.alive())]
        with writing(self.lake) as writer:
            if history.restore(writer, number):
                self.states.append(self.states[number])

    @rule(choice=choices)
    def tag(self, choice):
        number = self.alive()[choice % len(self.alive())]
        self.tagged.add(history.tag(self.lake, f"tag{number}", number))

    @rule()
    def gc(self):
        with writing(self.lake) as writer:
            ended = collect(writer, Retention(keep_days=0, grace_hours=0)).expired
        assert set(ended) == set(self.alive()[:-1]) - self.tagged
        self.ended.update(ended)

    @invariant()
    def the_lake_answers_as_the_model_does(self):
        assert manifests.newest_number(self.lake) == len(self.states) - 1
        assert self.found() == answer(*self.states[-1])


TestLakeAndModel = LakeAndModel.TestCase
TestLakeAndModel.settings = settings(max_examples=2, stateful_step_count=14)
