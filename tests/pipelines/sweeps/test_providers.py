"""A provider file from the command line to the lake, and who may name one."""

import hashlib
import json
import re
from itertools import count

import pytest
from kernel_samples import swept
from model_samples import LLAMA

from perflake.pipelines import instance, project
from perflake.pipelines.sweeps.providers import Provider
from perflake.warehouse import settings
from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.targets import version_order
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import raw
from support import gemm_csv, ingest, one, rows, write

FAST = "def gemm(x, weight):\n    return x @ weight.T\n"
SLOW = "import time\ndef gemm(x, weight):\n    time.sleep(0.03)\n    return x @ weight.T\n"


def sha256(code):
    return hashlib.sha256(code.encode()).hexdigest()


@pytest.fixture
def sweep(runner, cli, tmp_path):
    runner()

    def of(code, *options):
        file = write(tmp_path / "mine.py", code)
        plan = () if "--shapes" in options else ("--plan", "smoke")
        return cli("sweep", "gemm", "--runner", "box", "--provider", file, *plan, "--format", "json", *options)  # fmt: skip

    return of


def launched(lake, **config):
    job = project.build(lake, settings.load(lake)).resolve_job_def("sweep")
    config = {"ops": {"measure": {"config": {"runner": "box"} | config}}}
    result = job.execute_in_process(config, raise_on_error=False)
    return " ".join(e.step_failure_data.error.message for e in result.get_step_failure_events())


def test_two_edits_are_two_versions_and_the_later_is_the_newest(lake, sweep, cli, tmp_path):
    # The later edit gets the hash that sorts first.
    slow = next(code for n in count() if sha256(code := f"{SLOW}# {n}\n") < sha256(FAST))
    [before], [after] = sweep(FAST).json(), sweep(slow).json()
    hardware = before["target"].partition("/")[0]
    assert before["target"] == f"{hardware}/mine/{sha256(FAST)[:12]}"

    gate = ("compare", "gemm", "--fail-on-regression", "--format", "json", "--base")
    result = cli(*gate, before["target"], "--to", f"{hardware}/mine")
    [verdict] = result.json()
    assert (result.status, verdict["verdict"], verdict["to"]) == (1, "slower", after["target"])
    assert cli(*gate, after["target"], "--to", before["target"]).status == 0

    table = "".join(f"vllm,1,H200,gemm,bf16,{m},512,256,0.001\n" for m in (1, 4))
    header = "framework,version,device,op_name,gemm_dtype,m,n,k,latency\n"
    ingest(lake, write(tmp_path / "table.csv", header + table))
    assert cli(*gate, "h200/vllm", "--to", after["target"]).json()[0]["shapes"] == 2

    # Two shapes give no verdict, however slow they are.
    few = ("compare", "gemm", "--base", "h200/vllm", "--to", after["target"])
    lenient, strict = cli(*few, "--fail-on-regression"), cli(*few, "--fail-on-ambiguous")
    assert (lenient.status, "bf16 may be slower" in lenient.err, strict.status) == (0, True, 1)

    # The lake has each edit's bytes, although the file is gone and garbage has been collected.
    (tmp_path / "mine.py").unlink()
    assert cli("gc").status == cli("verify").status == 0
    kept = "select sha256 from sweeps.datasets join lineage.files f on f.file_id = provider_file_id order by sweep_id"
    assert [raw.read(lake, its).decode() for [its] in rows(lake, kept)] == [FAST, slow]

    # The Launchpad may repeat an edit that the command line has named, which is then the newest.
    assert launched(lake, provider=f"mine@{sha256(FAST)[:12]}") == ""
    assert cli(*gate, after["target"], "--to", f"{hardware}/mine").json()[0]["verdict"] == "faster"
    assert "There is no provider 'mine'" in launched(lake, provider="mine")


def test_a_sweep_says_what_it_lacks_and_leads_to_its_run_and_dataset(lake, sweep, tmp_path):
    code = """
def gemm(x, weight):
    if len(x) > 3:
        raise NotImplementedError(f"m is {len(x)}, which is too large.")
    return x @ weight.T * min(len(x), 2)
"""
    lines = "".join(f"bf16,{m},64,64\n" for m in range(1, 15))
    result = sweep(code, "--shapes", write(tmp_path / "s.csv", f"gemm_dtype,m,n,k\n{lines}"))
    [said] = result.json()
    assert (result.status, said["status"], said["measured"]) == (1, "partial", 1)
    assert said["missing"].startswith(
        "No timing for 13 of 14 shapes. 2 failed (such as gemm_dtype=bf16 m=2 n=64 k=64): The output is wrong"
    )
    assert said["missing"].endswith(
        "11 skipped (such as gemm_dtype=bf16 m=4 n=64 k=64): m is 4, which is too large."
    )
    assert said["missing"] in result.err
    assert rows(lake, "select m, dataset_id from kernels.gemm") == [(1, said["dataset_id"])]
    ids = (said["sweep_id"], said["dagster_run_id"], said["dataset_id"])
    for relation in ("sweeps.status", "sweeps.datasets"):
        assert rows(lake, f"select sweep_id, dagster_run_id, dataset_id from {relation}") == [ids]
    with instance.open_instance(lake) as dagster:
        run = dagster.get_run_by_id(said["dagster_run_id"])
        messages = str([entry.dagster_event for entry in dagster.all_logs(run.run_id)])
    tags = [run.tags[f"perflake/{name}"] for name in ("sweep_id", "sweep_status", "dataset_id")]
    assert (run.is_failure, tags) == (True, [said["sweep_id"], "partial", said["dataset_id"]])
    assert "11 skipped" in messages


def test_the_launchpad_chooses_among_configured_files_and_never_names_one(lake, runner, tmp_path):
    file = write(lake.root / "kernels/fused.py", f"open('{tmp_path}/ran', 'w')\n{FAST}")
    runner()
    for word in (str(file), "lake/kernels/fused.py", "fused", "../kernels/fused", "*@*"):
        assert "A file is code" in launched(lake, provider=word)
    assert not (tmp_path / "ran").exists()

    runner('[providers.ours]\nfile = "kernels/fused.py"\nversion = "1.2"')
    assert launched(lake, provider="ours") == ""
    assert one(lake, "select target from sweeps.status").endswith("/fused/1.2")
    write(file, SLOW)
    assert "has fused 1.2 from other code" in launched(lake, provider="ours")


def test_a_file_that_never_ran_is_an_error_and_stays_out_of_the_lake(lake, sweep):
    result = sweep("def gemm(:\n")
    assert (result.status, "mine.py, line 1" in result.err) == (1, True)
    assert not ingest(lake, "sweeps").failures
    assert one(lake, "select count(*) from lineage.files") == 0


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("PyTorch.py", FAST, "Rename it"),
        ("none.py", FAST, "Rename it"),
        ("a@b.py", FAST, "Rename it"),
        ("empty.py", "", "from 1 byte to 1 MiB"),
        ("absent.py", None, "absent.py: No such file"),
    ],
)
def test_a_file_that_cannot_label_results_is_refused_at_once(cli, tmp_path, name, code, words):
    if code is not None:
        write(tmp_path / name, code)
    result = cli("sweep", "gemm", "--provider", name)
    assert (result.status, words in result.err, (tmp_path / "lake").exists()) == (1, True, False)


def test_a_hash_is_never_taken_for_a_release_number():
    code = next(one for n in count() if sha256(one := f"# {n}")[:12].isdigit())
    version = Provider("mine", code.encode()).version
    assert sha256(code).startswith(version) and not version_order(version)[0]


def swept_by(framework, version, **environment):
    """The GEMMs of a model's QKV projection, at 9 ms from a file and at 1 ms from torch."""
    about = {"device": "H200", "framework": framework, "framework_version": version, "timing_method": "cuda_graph"}  # fmt: skip
    return "".join(
        swept(
            sweep_id=framework,
            shape={"gemm_dtype": "bf16", "m": 2**power, "n": 6144, "k": 4096},
            latency_ms=1 if framework == "torch" else 9,
            environment=about | environment,
        )
        for power in range(12)
    )


def test_a_file_displaces_neither_an_engine_s_release_nor_torch_s_table(lake, cli, tmp_path):
    for name, version in (("torch", "2.9.0"), ("zzz", "ab12"), ("aaa", "ab12"), ("sglang", "ab12")):
        write(lake.sweeps / name / "results.jsonl", swept_by(name, version))
    table = "framework,version,device,op_name,attn_dtype,kv_cache_dtype,batch_size,isl,num_heads,num_key_value_heads,head_dim,latency\nvllm,1,H200,context_attention,bf16,bf16,1,16,8,8,128,1\n"
    ingest(lake, "sweeps", write(tmp_path / "attention.csv", table))
    model = write(tmp_path / "config.json", json.dumps(LLAMA))
    for engine, lender in (("vllm", "torch/2.9.0"), ("zzz", "zzz/ab12")):
        explained = cli("explain", model, "--on", f"h200/{engine}", "--format", "csv").out
        assert {*re.findall(r"gemm h200_sxm/([\w/.]+)", explained)} == {lender}

    ingest(
        lake,
        write(
            tmp_path / "gemm.csv",
            gemm_csv(version="0.5", device="H200")
            .replace("vllm", "sglang")
            .replace("VLLM", "sglang"),
        ),
    )
    assert targets.resolve(Snapshot.newest(lake), "gemm", "h200/sglang").framework_version == "0.5"


def test_the_target_of_a_cold_sweep_names_its_method(lake):
    cold = swept_by("mine", "ab12", timing_method="cuda_graph_cold_cache")
    write(lake.sweeps / "mine/results.jsonl", cold)
    ingest(lake, "sweeps")
    assert (
        one(lake, "select target from sweeps.datasets")
        == "h200_sxm/mine/ab12@cuda_graph_cold_cache"
    )
