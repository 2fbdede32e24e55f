import json

import pytest
from model_samples import DEEPSEEK, LLAMA, NEMOTRON

from perflake.warehouse.catalog.ops import OPS
from support import ROOT, ingest, one, rows, write

TINY = ROOT / "examples/tiny_moe.json"
LLAMA_WEIGHTS = {(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)}


@pytest.fixture
def listed(cli, tmp_path):
    def of(config, *options):
        file = write(tmp_path / "config.json", json.dumps(config))
        result = cli("sweep", "--model", file, "--list", "--format", "json", *options)
        assert result.status == 0, result.err
        return result

    return of


def sizes(result, op, *names):
    return {tuple(row[name] for name in names) for row in result.json() if row["op"] == op}


def test_it_has_the_calls_of_the_load_and_a_ladder_below_them(listed):
    load = ("--concurrency", 24, "--input-tokens", 1000, "--output-tokens", 200)
    sparse, dense = listed(LLAMA, *load), listed(LLAMA, *load, "--dense")
    tokens = {24, 1000, 8000, *(2**n for n in range(14))}
    assert sizes(sparse, "gemm", "m", "n", "k") == {
        *((m, *weights) for m in tokens for weights in LLAMA_WEIGHTS),
        *((m, 128256, 4096) for m in (1, 2, 4, 8, 16, 24)),
    }
    assert sizes(sparse, "generation_attention", "batch_size", "step") == {
        (24, 1100),
        *((batch, step) for batch in (1, 4, 16, 24) for step in (16, 64, 256, 1024, 1200)),
    }
    assert {row["op"] for row in sparse.json()} == {"gemm", "context_attention", "generation_attention"}  # fmt: skip
    assert sizes(dense, "gemm", "m") >= {*sizes(sparse, "gemm", "m"), (3,), (96,), (6144,)}


def test_it_has_the_columns_of_experts_latent_attention_and_collectives(listed):
    result = listed(DEEPSEEK, "--tp", 8, "--ep", 4)
    columns = [name for name in OPS["moe"].key if name != "num_tokens"]
    assert sizes(result, "moe", *columns) == {("bf16", 7168, 8, 256, 4, 2048, 2, "power_law_1.01")}
    assert sizes(result, "context_mla", "num_heads") == sizes(result, "generation_mla", "num_heads") == {(16,)}  # fmt: skip
    assert ("all_reduce", 8, 16 * 7168) in sizes(result, "nccl", "op_name", "num_gpus", "message_size")  # fmt: skip
    apart = listed(DEEPSEEK, "--tp", 8, "--ep", 8, "--attention-dp")
    assert sizes(apart, "nccl", "op_name") == {("alltoall",)}
    assert sizes(apart, "context_mla", "num_heads") == {(128,)}


def test_it_names_what_no_sweep_measures(listed):
    assert "priced by roofline: Mamba (mamba2)" in listed(NEMOTRON).err


def test_it_leaves_out_what_the_device_s_tables_give(reference_copy, runner, listed):
    """The bundled table has n and k up to 12288, and so only two of the model's matrices."""
    runner('hardware = "H200"')
    result = listed(LLAMA, "--runner", "box", "--device", "cpu", "--input-tokens", 8)
    everything = {*LLAMA_WEIGHTS, (128256, 4096)}
    assert sizes(result, "gemm", "n", "k") == everything - {
        (6144, 4096),
        (4096, 4096),
        (4096, 14336),
    }
    assert "tables of h200_sxm" in result.err
    for options in (("--of", "h100"), ("--of", "h200", "--fresh"), ("gemm", "--runner", "box")):
        assert sizes(listed(LLAMA, *options), "gemm", "n", "k") == everything


def test_a_device_that_the_lake_has_never_seen_is_swept_and_then_predicted(
    reference_copy, runner, cli, tmp_path
):
    runner()
    lake, options = (
        reference_copy,
        ("--model", TINY, "--tp", 2, "--runner", "box", "--format", "json"),
    )
    result = cli("sweep", *options)
    assert result.status == 0, result.err
    assert {row["op"]: row["status"] for row in result.json()} == dict.fromkeys(
        ("gemm", "context_mla", "generation_mla", "moe", "nccl"), "complete"
    )
    assert {row["to_measure"] for row in cli("sweep", *options, "--dry-run").json()} == {0}

    hardware = result.json()[0]["target"].partition("/")[0]
    header = "model,hardware,framework,gpus,concurrency,input_tokens,output_tokens\n"
    setups = write(tmp_path / "s.csv", f"{header}{TINY},{hardware},torch,2,6,300,100\n")
    [predicted] = cli("predict", setups, "--format", "json").json()
    assert predicted["basis"].startswith("kernel tables; the engine model")
    assert 0 < predicted["tpot_low_ms"] < predicted["tpot_ms"] < predicted["tpot_high_ms"]

    explained = cli("explain", TINY, "--on", f"{hardware}/torch", "--tp", 2, "--format", "csv").out
    [experts] = (
        line.split(",") for line in explained.splitlines() if line.startswith("decode,experts")
    )
    timed = one(lake, "select latency_ms from kernels.moe where num_tokens = 16")
    assert (float(experts[2]), "measured" in experts) == (pytest.approx(3 * timed, rel=0.01), True)
    assert "borrowed" not in explained
    assert rows(lake, "select distinct op_name from kernels.context_mla") == [("mla_context",)]


@pytest.mark.parametrize("op", ["context_attention", "generation_attention", "context_mla", "generation_mla", "moe", "nccl"])  # fmt: skip
def test_each_smoke_plan_is_labelled_as_a_cpu_s_and_pairs_with_a_table(
    lake, runner, cli, tmp_path, op
):
    runner()
    [said] = cli("sweep", op, "--runner", "box", "--plan", "smoke", "--format", "json").json()
    assert (said["status"], said["target"][:4]) == ("complete", "cpu_"), said
    if op == "nccl":
        names = "select count(distinct op_name), list(distinct kernel_source) from kernels.nccl"
        assert rows(lake, names) == [(4, ["gloo"])]
    columns = ", ".join(("op_name", *OPS[op].key))
    query = (
        f"select 'H200' as device, 'sglang' as framework, {columns}, 1 as latency from kernels.{op}"
    )
    ingest(lake, write(tmp_path / "table.csv", cli("sql", query, "--format", "csv").out))
    compared = cli(
        "compare", op, "--base", "h200/sglang", "--to", said["target"], "--format", "json"
    )
    assert [row["shapes"] for row in compared.json()] == [said["planned"]]
