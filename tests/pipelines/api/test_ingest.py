import subprocess
import sys
from pathlib import Path

import pytest
from tool_samples import point

import perflake
from perflake import IngestFailed, PerflakeWarning
from support import gemm_csv, results_md, rows, scaled, write


def test_sources_may_come_one_by_one_or_in_lists(lake, tmp_path, capfd):
    a, b, c = (write(tmp_path / f"{n}.jsonl", point("H200", n, 10)) for n in (1, 2, 4))
    found = perflake.ingest(a, [str(b), c], set={"framework": "vllm", "attention_dp": False}, override={"gpu_count": 8})  # fmt: skip
    assert (found.release, found.rows["name", "rows_loaded"].rows()) == (1, [("1.jsonl", 1), ("2.jsonl", 1), ("4.jsonl", 1)])  # fmt: skip
    assert rows(lake, "select distinct framework, attention_dp, gpu_count from serving.runs") == [("vllm", False, 8)]  # fmt: skip
    assert repr(found).startswith("Published release 1.")

    again = perflake.ingest(a)
    assert (again.release, again.rows.height, again.rows.schema) == (None, 0, found.rows.schema)
    assert perflake.ingest(a, override={"gpu_count": None}).release == 2
    assert rows(lake, "select gpu_count from serving.runs where concurrency = 1") == [(1,)]
    assert capfd.readouterr() == ("", "")


def test_what_did_not_load_or_cannot_be_ranked_is_warned_of(lake, tmp_path):
    write(tmp_path / "in/runs.md", results_md(10, "OOM").replace("quant", "Kind=1"))
    write(tmp_path / "in/other.csv", "a,b\n1,2\n")
    with pytest.warns(PerflakeWarning) as caught:
        found = perflake.ingest("in", set="concurrency=8", map={"Kind=1": "precision"})
    said = "\n".join(str(one.message) for one in caught)
    assert "Quarantined 1 row" in said and "other.csv" in said and "input_tokens is missing" in said
    assert found.quarantined["source_row"].to_list() == [4]
    assert rows(lake, "select concurrency, precision from serving.runs") == [(8, "fp8")]


def test_a_failed_source_raises_and_says_what_was_published_all_the_same(tmp_path):
    with pytest.raises(IngestFailed, match=r"(?s)no such file.*Published release 1") as caught:
        perflake.ingest(write(tmp_path / "gemm.csv", gemm_csv()), "missing.csv")
    assert caught.value.ingestion.rows["rows_loaded"].to_list() == [24]


def test_a_rejection_raises_until_it_is_forced(tmp_path):
    perflake.ingest(write(tmp_path / "gemm.csv", gemm_csv()))
    shorter = write(tmp_path / "gemm.csv", gemm_csv(ms=[16]))
    with pytest.raises(IngestFailed, match="Rejected by") as caught:
        perflake.ingest(shorter)
    assert caught.value.ingestion.release is None
    with pytest.warns(PerflakeWarning):
        assert perflake.ingest(shorter, force=True).release == 2


def test_a_path_is_never_taken_for_a_sources_name():
    with pytest.raises(IngestFailed, match="no such file"):
        perflake.ingest(Path("bundled"))


SCRIPT = """
import asyncio, os, psutil, perflake

async def within_a_loop():
    return perflake.ingest("two.csv", lake="mine")

print(perflake.ingest("one.csv", lake="mine").release, asyncio.run(within_a_loop()).release)
print(perflake.compare("gemm", base="h200/vllm/1", to="h200/vllm/2", lake="mine")["verdict"][0])
print(os.environ["PERFLAKE_LAKE"], psutil.Process().children())
"""


def test_a_plain_script_is_left_as_it_was(tmp_path):
    write(tmp_path / "one.csv", gemm_csv("1"))
    write(tmp_path / "two.csv", gemm_csv("2", latency=scaled(0.8)))
    script = write(tmp_path / "script.py", SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"1 2\nfaster\n{tmp_path / 'lake'} []\n", "")
    assert not (tmp_path / "lake").exists()
