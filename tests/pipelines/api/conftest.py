import json
import shutil

import pytest
from model_samples import gemm_table, small_lake
from nights import night, upgraded
from tool_samples import point

from perflake.warehouse.exports import plain
from perflake.warehouse.storage.lake import Lake
from support import ingest, write


@pytest.fixture(scope="session")
def _made_up(tmp_path_factory):
    """Made-up figures: GEMMs that take 1.5 times as long in vLLM 2, three runs of Qwen3-32B, and
    thirty nights of Llama, whose TPOT is 7% longer from the twentieth on."""
    folder = tmp_path_factory.mktemp("api")
    lake = small_lake(folder)
    runs = [point("H200", 8, 10), point("H200", 64, 25), point("H100", 32, 16)]
    write(folder / "more/gemm.csv", gemm_table("H200", version="2", slower=1.5))
    write(folder / "more/runs.jsonl", "".join(runs))
    write(folder / "more/nights.jsonl", "".join([*upgraded(range(30)), night(3, users=4)]))
    assert not ingest(lake, folder / "more").failures
    return lake


@pytest.fixture
def made_up(_made_up, tmp_path):
    """A copy of it, where functions and commands look for their lake."""
    return Lake.open(shutil.copytree(_made_up.root, tmp_path / "lake"))


@pytest.fixture
def same_as_command(cli):
    """Check that a frame has the rows and columns that a command prints, in the same order."""

    def check(frame, command):
        printed = cli(*command.split(), "--format", "json")
        assert json.dumps(plain(frame.to_dicts())) == json.dumps(printed.json())
        return printed

    return check
