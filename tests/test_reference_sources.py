"""The five bundled sources: their counts, and each trap that they hold."""

import json

import pytest

from support import one, rows

DEEPSEEK = "from serving.results where file_name like 'deepseek%'"
LEADERBOARD = "from serving.results where hardware = 'rtx_5090'"
REPORT = "from serving.results where file_name like 'three-mac%'"


@pytest.mark.parametrize(
    ("op", "target", "count", "total"),
    [
        ("gemm", ("h200_sxm", "vllm", "0.12.0"), 26_040, 3425.890),
        ("context_attention", ("h100_sxm", "sglang", "0.5.6.post2"), 15_594, 30_314.126),
    ],
)
def test_kernel_tables_load_whole(reference, op, target, count, total):
    query = "select hardware, framework, framework_version, count(*), round(sum(latency_ms), 3)"
    assert rows(reference, f"{query} from kernels.{op} group by all") == [(*target, count, total)]
    assert one(reference, "select count(*) from quality.quarantine") == 0


def test_float16_means_bf16_and_the_reported_name_is_kept(reference):
    found = rows(reference, "select distinct gemm_dtype, reported_gemm_dtype from kernels.gemm")
    assert sorted(found) == [("bf16", "float16"), ("fp8", "fp8"), ("fp8_block", "fp8_block")]


def test_fp8_is_slower_on_most_shapes_and_that_is_no_finding(reference):
    slower = """
        select avg((a.latency_ms > b.latency_ms)::int) from kernels.gemm a
        join kernels.gemm b using (m, n, k) where a.gemm_dtype = 'fp8' and b.gemm_dtype = 'bf16'
    """
    assert round(one(reference, slower), 2) == 0.88
    assert one(reference, "select count(*) from kernels.gemm where len(flags) > 0") == 0


def test_gemm_rates(reference):
    shape = "gemm_dtype = 'bf16' and m = 8192 and n = 65536 and k = 10240"
    query = f"select tflops, gbytes_per_s, roofline_fraction from kernels.gemm where {shape}"
    tflops = 2 * 8192 * 65536 * 10240 / 13.486104329427084e9
    gbytes = 2 * (8192 * 10240 + 65536 * 10240 + 8192 * 65536) / 13.486104329427084e6
    assert rows(reference, query)[0] == pytest.approx((tflops, gbytes, tflops / 989))


def test_attention_is_causal_so_no_row_beats_the_peak(reference):
    best = "select max(tflops) from kernels.context_attention where kv_cache_dtype = 'bf16'"
    assert 989 / 2 < one(reference, best) < 989


def test_the_one_spike_is_the_only_flagged_row(reference):
    flagged = """
        select attn_dtype, kv_cache_dtype, batch_size, isl, num_heads, num_key_value_heads, flags
        from kernels.context_attention where len(flags) > 0
    """
    assert rows(reference, flagged) == [("fp8", "fp8", 1, 64, 8, 8, ["spike"])]


def test_deepseek_has_48_runs_on_3_devices_as_its_title_says(reference):
    found = rows(reference, f"select hardware, count(*) {DEEPSEEK} group by all order by 1")
    assert found == [("gb300", 18), ("h20", 6), ("mi355x", 24)]
    assert not rows(reference, "from quality.findings f where f.check = 'count_mismatch'")


def test_a_dash_is_missing_and_not_zero(reference):
    query = f"select count(power), count(ttft_ms), count(context_tokens) {DEEPSEEK}"
    assert rows(reference, query) == [(0, 0, 44)]


def test_three_identical_rows_are_three_runs(reference):
    assert (
        one(reference, f"select count(distinct run_id) {DEEPSEEK} and unspecified_throughput = 114")
        == 3
    )


def test_two_rows_have_only_a_prefill_rate(reference):
    query = f"select prefill_throughput {DEEPSEEK} and unspecified_throughput is null order by 1"
    assert rows(reference, query) == [(15255.437,), (15265.495,)]


def test_unspecified_is_not_a_precision(reference):
    query = "select precision, count(*) from serving.runs where reported_precision = 'unspecified'"
    assert rows(reference, f"{query} group by all") == [(None, 6)]


def test_an_undefined_token_rate_stays_undefined(reference):
    counts = "count(unspecified_throughput), count(output_throughput), count(decode_speed)"
    unknown = "count(concurrency), count(gpu_count), count(input_tokens)"
    assert rows(reference, f"select {counts}, {unknown} {DEEPSEEK}") == [(46, 0, 0, 0, 0, 0)]


def test_the_leaderboard_counts_each_run_once(reference):
    setup = "gpu_count, input_tokens, output_tokens, framework"
    assert rows(reference, f"select {setup}, count(*) {LEADERBOARD} group by all") == [
        (1, 1024, 256, None, 20)
    ]


@pytest.mark.parametrize(
    ("line", "model", "precision", "speculation", "concurrency", "requests"),
    [
        (4, "nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-NVFP4", "nvfp4", "Speculative · NVFP4 draft", 16, 10.64),
        (7, "nvidia/Gemma-4-26B-A4B-NVFP4", "nvfp4", None, 32, 8.82),
        (11, "gittensor-model-hub/Qwen3.8-27B-NVFP4-RTX5090", "nvfp4", "DFlash2 · BF16 draft", 4, 4.4),
        (12, "google/gemma-4-12B-it", "fp8", None, 16, 3.87),
        (17, "meta-models/Muse-Glimmer-30B-GGUF", "q4_k_xl", "Speculative · Q4_K_M draft", 1, 1.47),
        (18, "google/gemma-4-12B-it", "bf16", None, 8, 1.41),
        (23, "malaiwah/Qwen3.8-27B-EXL3-K5K6-hydrated", "exl3_mixed_k5_k6_hydrated", None, 1, 0.11),
    ],
)  # fmt: skip
def test_fused_cells_are_taken_apart(
    reference, line, model, precision, speculation, concurrency, requests
):
    query = f"select model, precision, speculation, concurrency, request_throughput {LEADERBOARD}"
    assert rows(reference, f"{query} and source_row = {line}") == [
        (model, precision, speculation, concurrency, requests)
    ]


def test_the_p95_floor_is_the_p5_of_one_streams_speed(reference):
    query = (
        f"select decode_speed_p5, ttft_p95_ms, output_throughput {LEADERBOARD} and source_row = 4"
    )
    assert rows(reference, query) == [(72.8, 517.1, None)]


def test_the_first_run_is_apart_from_the_warm_ones_and_the_headline_is_no_run(reference):
    query = f"select warmth, decode_speed {REPORT} and hardware = 'm5_max' and decode_speed > 0"
    assert sorted(rows(reference, query)) == [
        ("first_run", 31.94), ("warm", 35.44), ("warm", 35.49), ("warm", 35.70)
    ]  # fmt: skip


def test_hosted_figures_are_not_the_macs(reference):
    query = f"select hardware, gpu_count, framework, decode_speed, ttft_ms {REPORT}"
    assert rows(reference, f"{query} and deployment = 'hosted' order by source_row") == [
        (None, None, None, 150.8, None),
        (None, None, None, None, 3870),
    ]


def test_fresh_cached_and_median_ttft_are_kept_apart(reference):
    query = f"select prompt_cache, input_tokens, ttft_ms, ttft_median_ms, flags {REPORT}"
    assert rows(
        reference, f"{query} and hardware = 'm5_max' and input_tokens > 0 order by source_row"
    ) == [
        ("fresh", 130_797, 613_280, None, []),
        ("cached", 130_797, 1750, None, []),
        (None, 31_000, None, 96_660, ["approximate"]),
        (None, 31_000, None, 56_680, ["approximate"]),
    ]


def test_counts_and_factors_in_the_report_are_no_figures(reference):
    query = f"select count(*) from serving.metrics where run_id in (select run_id {REPORT})"
    assert one(reference, query) == 10
    assert not rows(reference, "from serving.metrics where value in (35.6, 4.24, 108, 784)")


def test_files_carry_their_credit_and_unknown_terms_stay_unknown(reference):
    files = dict(rows(reference, "select name, (licence, credit) from lineage.files"))
    assert files["h200-vllm-gemm.csv"] == ("Apache-2.0", "NVIDIA, aiconfigurator")
    assert files["rtx5090-leaderboard.txt"] == (None, None)
    assert "Jackten" in files["three-mac-field-report.yaml"][1]


def test_columns_that_are_not_modelled_are_kept(reference):
    extra = one(reference, "select any_value(extra) from serving.runs where hardware = 'h20'")
    assert json.loads(extra)["class"] == "sourced"
