import json
import math
import subprocess

import pytest
from model_samples import LLAMA, gemm_table

from perflake.warehouse.models.serving.estimates import LATENCIES
from support import configure, ingest, write

PRICES = ("--price", "h200=3", "--price", "h100=2")


@pytest.fixture
def plan(own_lake, cli):
    def run(*options, model="Llama-3.1-8B", format="json"):
        lengths = ("--input-tokens", 1000, "--output-tokens", 500)
        return cli("plan", model, *lengths, *options, "--format", format)

    return run


def test_options_meet_the_limits_and_their_costs_add_up(plan):
    options = plan("--min-speed", 100, "--max-ttft-ms", 200, *PRICES).json()
    assert {(o["hardware"], o["precision"], bool(o["prefill_gpus"])) for o in options} == {
        (device, precision, is_apart) for device in ("h200_sxm", "h100_sxm") for precision in ("bf16", "fp8") for is_apart in (False, True)
    }  # fmt: skip
    costs = [option["usd_per_million_tokens"] for option in options]
    assert costs == sorted(costs)
    for its in options:
        assert (its["ttft_ms"] <= 200, its["tpot_ms"] <= 10, its["evidence"]) == (
            True,
            True,
            "estimated",
        )
        gpus = its["gpus"] * its["workers"] + (its["prefill_gpus"] or 0) * (
            its["prefill_workers"] or 0
        )
        requests_per_hour = its["concurrency"] * 3.6e6 / (its["ttft_ms"] + 499 * its["tpot_ms"])
        rent = gpus * {"h200_sxm": 3, "h100_sxm": 2}[its["hardware"]]
        assert (its["replicas"], its["total_gpus"], its["usd_per_hour"]) == (1, gpus, rent)
        assert its["usd_per_million_tokens"] == pytest.approx(1e6 * rent / requests_per_hour / 1500)
        assert (
            its["usd_per_million_tokens_low"]
            < its["usd_per_million_tokens"]
            < its["usd_per_million_tokens_high"]
        )
        assert ("speed" in (its["may_miss"] or "")) == (its["tpot_high_ms"] > 10)
        assert ("TTFT interval crosses" in (its["warning"] or "")) == (its["ttft_high_ms"] > 200)


def test_no_set_up_of_an_exhaustive_search_is_much_cheaper(plan, predict):
    best, *_ = plan("--min-speed", 120, "--hardware", "h200", "--precision", "bf16").json()
    every = predict(
        *({"gpus": gpus, "concurrency": n} for gpus in (1, 2, 4, 8) for n in range(1, 400))
    )
    most = max(row["output_throughput_per_gpu"] for row in every if row["tpot_ms"] <= 1000 / 120)
    assert best["output_throughput_per_gpu"] > 0.96 * most


def test_predict_reads_a_plan_and_agrees_with_it(plan, cli, tmp_path):
    path = write(
        tmp_path / "plan.csv",
        plan("--min-speed", 30, "--hardware", "h200", model="DeepSeek-R1", format="csv").out,
    )
    again = cli("predict", path, "--format", "json").json()
    assert len(again) == 2
    for row in again:
        assert [row[name] for name in LATENCIES] == pytest.approx(
            [row[f"given_{name}"] for name in LATENCIES]
        )


@pytest.mark.parametrize("load", [0.01, 25, 3000])
def test_the_fleet_carries_the_load_and_pays_for_what_is_idle(plan, load):
    options = plan("--min-speed", 80, "--requests-per-s", load, *PRICES).json()
    for its in options:
        each = its["concurrency"] * 1000 / (its["ttft_ms"] + 499 * its["tpot_ms"])
        assert its["replicas"] == math.ceil(load / each)
        assert its["usd_per_million_tokens"] == pytest.approx(
            1e6 * its["usd_per_hour"] / 3600 / load / 1500
        )
    assert [o["usd_per_hour"] for o in options] == sorted(o["usd_per_hour"] for o in options)
    if load < 1:
        assert (options[0]["hardware"], options[0]["total_gpus"], options[0]["concurrency"]) == (
            "h100_sxm",
            1,
            1,
        )


@pytest.mark.parametrize("share", [0.7, 0.9, 0.99, 1.98, 2.9])
def test_a_load_needs_no_more_than_copies_of_the_best_set_up(plan, share):
    asked = ("--min-speed", 110, "--hardware", "h200")
    busy, *_ = plan(*asked).json()
    best, *_ = plan(*asked, "--requests-per-s", share * busy["output_throughput"] / 500).json()
    assert best["total_gpus"] <= math.ceil(share) * busy["total_gpus"]


def test_a_device_of_unknown_rates_is_not_planned_in_narrower_formats(plan, own_lake, tmp_path):
    table = gemm_table("H100", dtypes=["bf16"]).replace("H100", "A100-SXM4-80GB")
    ingest(own_lake, write(tmp_path / "a100.csv", table))
    options = plan("--hardware", "a100", "--min-speed", 20).json()
    assert {one["precision"] for one in options} == {"bf16"}
    assert "if you mean a100_sxm, that has tables" in options[0]["basis"]


def test_an_engine_that_may_have_no_pools_is_planned_without_them(plan):
    options = plan("--framework", "llama.cpp", "--min-speed", 100).json()
    assert {one["prefill_gpus"] for one in options} == {None}


def test_a_workload_that_is_too_long_for_the_model_is_a_warning(plan, tmp_path):
    model = write(tmp_path / "config.json", json.dumps(LLAMA | {"max_position_embeddings": 1024}))
    assert "longer than the 1,024 tokens" in plan(model=model).json()[0]["warning"]


def test_a_report_that_has_no_folder_is_refused_before_the_search(plan, tmp_path):
    result = plan("--report", tmp_path / "gone/plan.html")
    assert result.status == 2 and "there is no folder" in result.err


def test_a_price_decides_and_a_device_without_one_comes_last(plan, own_lake):
    def devices(*options):
        return list(
            dict.fromkeys(one["hardware"] for one in plan("--min-speed", 50, *options).json())
        )

    assert devices() == ["h200_sxm", "h100_sxm"]
    configure(own_lake, "[prices]\nh100 = 9\n")
    assert devices() == devices("--price", "h200=90") == ["h100_sxm", "h200_sxm"]
    assert devices("--price", "h200=9") == ["h200_sxm", "h100_sxm"]
    assert "come last: those on h200_sxm." in plan().err


def test_a_cloud_s_offer_must_have_as_many_gpus_as_the_set_up(plan, own_lake, tmp_path):
    offers = "InstanceType,vCPUs,MemoryGiB,AcceleratorName,AcceleratorCount,GpuInfo,Region,SpotPrice,Price\none,8,64,H200,1,,eu,0.5,2\nnode,64,512,H200,8,,eu,4,32\n"
    ingest(own_lake, write(tmp_path / "acloud/vms.csv", offers).parent)
    small, large = (
        plan("--hardware", "h200", "--requests-per-s", 1, model=m).json()[0]
        for m in ("Llama-3.1-8B", "DeepSeek-R1")
    )
    assert (small["usd_per_gpu_hour"], large["usd_per_gpu_hour"]) == (2, 4)
    assert large["price_from"].startswith("acloud, eu, node, on demand")


def test_a_run_of_the_workload_is_an_option_with_its_own_figures(plan, measure):
    measure((40, 150, 9), (80, 250, 14))
    asked = ("--min-speed", 100, "--hardware", "h200", "--precision", "bf16")
    options = plan(*asked).json()
    [measured] = (one for one in options if one["evidence"] == "measured")
    assert (measured["concurrency"], measured["ttft_ms"], measured["tpot_ms"]) == (40, 150, 9)
    assert all(one["nearest_run"] for one in options)
    assert "The cheapest measured option is 1 x h200_sxm" in plan(*asked, format="table").out  # fmt: skip
    assert {one["evidence"] for one in plan(*asked, "--input-tokens", 1100).json()} == {"estimated"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--min-speed", 9000), "the speed limit of 9000 tok/s binds, since the highest speed is"),
        (("--max-ttft-ms", 1), "the TTFT limit of 1 ms binds, since the shortest TTFT is"),
        (("--input-tokens", 2**24, "--hardware", "l4", "--precision", "bf16"), "memory binds"),
        (("--hardware", "h2000"), "h2000 has no kernel tables"),
        (("--framework", "vlm", "--input-tokens", 2**22), "vlm is in no table"),
        (("--precision", "fp4"), "no peak rate for fp4"),
    ],
)
def test_when_nothing_fits_it_says_what_binds(plan, tmp_path, options, words):
    result = plan(*options, "--report", tmp_path / "plan.html")
    assert (result.status, result.json()) == (1, [])
    assert words in result.err and words in (tmp_path / "plan.html").read_text()


@pytest.mark.parametrize("option", ["--min-speed", "--max-ttft-ms", "--requests-per-s"])
@pytest.mark.parametrize("value", ["0", "nan", "inf"])
def test_a_limit_must_be_a_number_above_zero(plan, option, value):
    assert plan(option, value).status == 2


@pytest.mark.parametrize("framework", ["vllm", "sglang", "trtllm"])
def test_the_launch_command_starts_the_set_up_that_was_planned(plan, tmp_path, framework):
    model = write(tmp_path / "it's $(touch made)/config.json", json.dumps(LLAMA))
    [its, *_] = plan("--min-speed", 300, "--precision", "bf16", "--kv-precision", "fp8", "--framework", framework, "--requests-per-s", 0.01, model=model).json()  # fmt: skip
    stand_ins = "".join(
        f'{name}() {{ printf "%s\\n" "$@"; }}\n' for name in ("vllm", "python", "trtllm-serve")
    )
    words = subprocess.check_output(
        ["bash", "-ec", stand_ins + its["launch_command"]], text=True
    ).splitlines()
    flag = {"vllm": "--tensor-parallel-size", "sglang": "--tp-size", "trtllm": "--tp_size"}[
        framework
    ]
    assert str(model.parent) in words and not (tmp_path / "made").exists()
    assert int(words[words.index(flag) + 1]) == its["gpus"] > 1
    assert "fp8" in its["launch_command"]


@pytest.mark.parametrize(
    ("model", "precision", "loaded"),
    [
        ("llama-3.1-8b", "bf16", "org/Llama-3.1-8B"),
        ("acme/Llama-3.1-8B-Instruct", "bf16", "acme/Llama-3.1-8B-Instruct"),
        ("Llama-3.1-8B-Instruct", "bf16", '"$MODEL"'),
        ("org/Llama-3.1-8B", "fp8", '"$MODEL"'),
    ],
)
def test_no_other_checkpoint_is_started_than_the_one_asked_for(plan, model, precision, loaded):
    best, *_ = plan(
        "--precision", precision, "--hardware", "h200", "--requests-per-s", 1, model=model
    ).json()
    assert f"vllm serve {loaded} " in best["launch_command"]


def test_the_report_stands_alone_and_keeps_text_as_text(plan, tmp_path, page):
    model = write(tmp_path / "<img src=x onerror=alert(1)>/config.json", json.dumps(LLAMA))
    options = (
        "--min-speed",
        100,
        "--requests-per-s",
        200,
        *PRICES,
        "--report",
        tmp_path / "plan.html",
    )
    best, *_ = plan(*options, model=model).json()
    page.set_content((tmp_path / "plan.html").read_text())
    assert page.locator("img, script, link").count() == 0
    assert page.locator("h1").inner_text() == f"What to deploy for {model}"
    assert page.locator("pre").inner_text() == best["launch_command"]
    assert page.locator("svg polyline").count() == 2
    text = page.locator("body").inner_text()
    dearest = best["usd_per_million_tokens_high"] / best["usd_per_million_tokens"]
    for words in (
        f"${730 * best['usd_per_hour']:,.0f}",
        f"to ${730 * best['usd_per_hour'] * dearest:,.0f}",
        "These figures are estimates",
        "from release 1 of",
        "$3 per GPU and hour",
    ):
        assert words in text


def test_the_table_opens_with_the_recommendation(plan):
    lines = plan(
        "--min-speed", 100, *PRICES, "--price", "b200=1", "--hardware", "h200", format="table"
    )
    assert lines.out.splitlines()[1].startswith("Estimated: ")
    assert " x h200_sxm with vllm in fp8, as " in lines.out.splitlines()[1]
    assert "by roofline; no measured run to correct it by." in lines.out
    assert "--price b200 is not used" in lines.err
