import json
import shutil

import pytest
from model_samples import LLAMA
from pages import answer, visit
from tool_samples import point

from perflake.assets.estimate.predictions import predict
from perflake.assets.step import Step
from perflake.warehouse.models.serving.predictor import Predictor
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake
from support import GEMM_HEADER, ingest, one, rows, write

WEIGHTS = {"qkv": (6144, 4096), "out": (4096, 4096), "up": (28672, 4096), "down": (4096, 14336)}


def gemms(version, down_ms):
    """Exactly the layer's shapes at 16 users and 1,024 tokens: 0.1 ms a step, and 1 ms each prompt."""
    lines = (
        f"vllm,{version},H200,gemm,x,bf16,{m},{n},{k},{down_ms if (name, m) == ('down', 16) else ms}"
        for name, (n, k) in WEIGHTS.items()
        for m, ms in ((16, 0.1), (1024, 1), (8192, 8))
    )
    logits = (f"vllm,{version},H200,gemm,x,bf16,{m},128256,4096,0.295" for m in (1, 16))
    return "\n".join([GEMM_HEADER, *lines, *logits, ""])


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    write(folder / "in/model_configs/org--Llama-3.1-8B_config.json", json.dumps(LLAMA))
    write(folder / "in/1.csv", gemms(1, 0.1))
    write(folder / "in/2.csv", gemms(2, 0.2))
    runs = (
        point("H200", 16, ms, model_id="Llama 3.1 8B Instruct", framework="vllm") for ms in (18, 5)
    )
    write(folder / "in/runs.jsonl", "".join(runs))
    lake = Lake.create(folder / "lake")
    assert not ingest(lake, folder / "in").failures
    return lake


@pytest.fixture
def explain(held, cli):
    def run(*options, model="org/Llama-3.1-8B", on="h200/vllm/1"):
        return cli("explain", model, "--on", on, *options, "--lake", held.root, "--format", "json")

    return run


def test_the_ops_add_up_and_each_says_where_its_time_is_from(explain):
    found = explain().json()
    decode = {row["op"]: row for row in found["ops"] if row["phase"] == "decode"}
    # Worked out from docs/serving-model.md: a prompt's kernels take 128 ms in the layers' GEMMs and
    # 2.59 elsewhere, and a step's take 12.8 and 1.54, of which 0.96 read the cache.
    prompt, step, arriving = 130.59, 14.34 + 0.3 + 16 * 0.002, 15 / 1023
    spread, batched = arriving * (prompt - (14.34 - 0.96)), arriving / 2 * prompt
    tpot = step + 0.865 * spread + 0.135 * batched
    ahead = 0.135 * 15 / 2 + 0.74 * (16 * prompt / (1023 * tpot + prompt)) ** 0.5
    assert found["tpot_ms"] == pytest.approx(tpot, rel=0.003)
    assert found["ttft_ms"] == pytest.approx((1 + ahead) * prompt + 8 + 3.4 * step, rel=0.02)
    assert decode["MLP down"]["share"] == pytest.approx(3.2 / tpot, abs=0.001)
    down = decode["MLP down"]
    assert (down["time_ms"], down["basis"], down["dataset"]) == (
        3.2,
        "measured",
        "gemm h200_sxm/vllm/1",
    )
    assert (decode["attention"]["basis"], decode["attention"]["dataset"]) == ("roofline", None)
    assert decode["engine overhead"]["basis"] == "engine model"
    assert found["memory"]["weights_gib"] == pytest.approx(8.03e9 * 2 / 2**30, rel=0.002)
    assert found["memory"]["kv_cache_gib"] == 16 * 2048 * 128 / 2**20


def test_requests_beyond_the_cache_wait(explain):
    result = explain("--concurrency", 5000, "--precision", "fp8")
    found = result.json()
    # 0.92 x 141 GiB, less 8.46 of weights, holds 485 requests of 2,048 tokens at 128 KiB each.
    assert (found["kv_dtype"], found["memory"]["fits"], found["memory"]["most_requests"]) == (
        "bf16",
        False,
        485,
    )
    assert (
        max(found["ops"], key=lambda row: row["time_ms"])["op"] == "waiting for room in the cache"
    )
    assert "At most 485 such requests" in result.err


def test_fp16_priced_by_timings_of_bf16_says_so(explain):
    found = explain("--precision", "float16")
    assert found.json()["precision"] == "fp16"
    assert "priced by timings of bf16, not fp16: QKV projection," in found.err


def test_a_retracted_run_or_configuration_is_in_no_answer(held, tmp_path, cli):
    lake = Lake.open(shutil.copytree(held.root, tmp_path / "lake"))

    def predicted():
        return {*Predictor(Snapshot.newest(lake)).evidence.all()["run_id"]}

    [(kept,), (wrong,)] = rows(lake, "select run_id from serving.runs")
    assert predicted() == {kept, wrong}
    cli("retract", wrong, "--reason", "wrong")
    assert predicted() == {kept}
    cli("retract", one(lake, "select file_id from upstream.model_configs"), "--reason", "wrong")
    assert predicted() == set()
    assert "has no configuration" in cli("explain", "org/Llama-3.1-8B", "--on", "h200/vllm").err


def test_a_difference_is_laid_at_the_op_that_changed(explain):
    first, *_ = (
        row
        for row in explain("--vs", "h200/vllm/2").json()["differences"]
        if row["phase"] == "decode"
    )
    assert (first["op"], first["change_ms"]) == ("MLP down", pytest.approx(3.2))


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        (LLAMA | {"architectures": ["DeepseekV4ForCausalLM"]}, (), "Only these are covered"),
        (LLAMA | {"num_hidden_layers": 400}, (), "does not fit"),
        ([LLAMA], (), "of no stated architecture"),
        (LLAMA | {"head_dim": "big"}, (), "needs head_dim"),
        (LLAMA | {"hidden_size": "big"}, (), "needs hidden_size"),
        (LLAMA | {"layer_types": ["full_attention"]}, (), "more layers than its layer_types"),
        (LLAMA | {"num_hidden_layers": 10**7}, (), "the limit is 2,000"),
        (LLAMA, ("--tp", 3), "do not divide"),
        (LLAMA, ("--precision", "nvfp4"), "no peak rate for nvfp4"),
        (LLAMA, ("--vs", "h200/vllm/3"), "no kernel table for h200/vllm/3"),
    ],
)
def test_what_has_no_honest_number_is_refused(explain, tmp_path, config, options, words):
    result = explain(*options, model=write(tmp_path / "config.json", json.dumps(config)))
    assert (result.status, result.out, words in result.err) == (1, "", True), result.err


@pytest.fixture(scope="module")
def checkpoints(held, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    lake = Lake.open(shutil.copytree(held.root, folder / "lake"))
    blocks = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
    write(folder / "in/model_configs/org--Llama-3.1-8B-FP8_config.json", json.dumps(LLAMA | blocks))
    assert not ingest(lake, folder / "in").failures
    return lake


@pytest.mark.parametrize(
    ("model", "config", "precision"),
    [
        ("llama-3.1-8b-fp8", "org/Llama-3.1-8B-FP8", "fp8"),
        ("other/Llama-3.1-8B-Instruct-FP8-dynamic", "org/Llama-3.1-8B-FP8", "fp8"),
        ("Llama-3.1-8B-Instruct", "org/Llama-3.1-8B", "bf16"),
    ],
)
def test_a_checkpoint_finds_its_own_configuration_and_format(
    checkpoints, cli, model, config, precision
):
    options = ("--on", "h200/vllm/1", "--lake", checkpoints.root, "--format", "json")
    found = cli("explain", model, *options).json()
    assert (found["model"], found["precision"]) == (config, precision)


def test_a_format_that_cannot_be_priced_is_not_taken_for_bf16(explain):
    assert "q4_k_m cannot be priced" in explain(model="Llama-3.1-8B-Q4_K_M").err
    assert explain("--precision", "bf16", model="Llama-3.1-8B-Q4_K_M").status == 0


def test_predictions_stand_beside_runs_and_flag_one_that_is_too_good(held, tmp_path):
    lake = Lake.open(shutil.copytree(held.root, tmp_path / "lake"))
    figures = rows(lake, "from serving.metrics order by all")
    assert predict(Step.of(lake, "first")).number == 2
    assert predict(Step.of(lake, "second")) is None
    assert one(lake, "select count(*) from journal.predictions") == 2
    assert one(lake, "select count(distinct predicted_tpot_ms) from estimates.serving") == 1
    assert rows(lake, "select tpot_median_ms, flags from serving.results order by 1") == [
        (5, ["faster_than_kernels"]),
        (18, []),
    ]
    assert rows(lake, "from serving.metrics order by all") == figures


def test_the_page_shows_a_backtest_that_made_no_release(held, tmp_path):
    lake = Lake.create(tmp_path / "lake")
    inputs = shutil.copytree(held.root.with_name("in"), tmp_path / "in")
    write(inputs / "runs.jsonl", (inputs / "runs.jsonl").read_text().splitlines()[0])
    ingest(lake, inputs)
    view = {"tp": 1, "concurrency": 16, "on": "h200_sxm/vllm/1", "vs": "h200_sxm/vllm/2"}
    assert answer(visit(lake, "explain", **view)).startswith("Estimate: on 1 × H200 SXM · vLLM 1")

    assert predict(Step.of(lake, "first")) is None
    app = visit(lake, "explain", **view)
    assert any("Over 1 run of dense models" in text.value for text in app.text)
    tables = len(app.dataframe)
    app.toggle[0].set_value(True).run()
    assert app.query_params["runs"] in ("True", ["True"])
    assert app.dataframe[tables].value["Runs"].tolist() == [1]
    assert len(app.toggle[0].set_value(False).run().dataframe) == tables


def test_flags_hold_through_reviews_and_backtests_and_go_with_their_tables(held, tmp_path, cli):
    lake = Lake.open(shutil.copytree(held.root, tmp_path / "lake"))
    ingest(lake, write(tmp_path / "notes.md", "Qwen3-8B on an L40S decodes at 41.5 tok/s.\n"))
    claim = one(lake, "select claim_id from serving.claims")

    def flagged():
        on_runs = "select tpot_median_ms from serving.results where 'faster_than_kernels' in flags"
        as_findings = """
            select tpot_median_ms from quality.findings join serving.results using (run_id)
            where "check" = 'faster_than_kernels'
        """
        return rows(lake, on_runs), rows(lake, as_findings)

    predict(Step.of(lake, "first"))
    for decision in ("--accept", "--reopen"):
        assert cli("review", decision, claim).status == 0
        assert flagged() == ([(5,)], [(5,)])
        assert predict(Step.of(lake, decision)) is None

    for (dataset,) in rows(lake, "select dataset_id from kernels.datasets"):
        cli("retract", dataset, "--reason", "wrong")
    assert flagged() == ([], [])
    predict(Step.of(lake, "last"))
    assert flagged() == ([], [])
