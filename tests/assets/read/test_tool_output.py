import json
from contextlib import suppress

import pytest
import tool_samples as samples
from hypothesis import given
from hypothesis import strategies as st
from tool_samples import CONSOLE, vllm

from perflake.assets.read import recognise
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS
from perflake.warehouse.errors import BadFile, PerflakeError
from perflake.warehouse.storage.content import Text


def has(row, **expected):
    assert {key: row.get(key) for key in expected} == expected


def only(found):
    [row] = found.rows.to_dicts()
    return row


class TestVllm:
    def test_json_states_no_engine_hardware_or_precision(self, check):
        row = only(check(vllm(), name="h100_fp8_sglang.json"))
        has(row, framework=None, hardware=None, precision=None, model_family="llama-3.1-8b")
        has(row, input_tokens=1024, output_tokens=128, concurrency=16, request_rate=None, flags=[])
        has(row, output_throughput=783.8016, ttft_p99_ms=411.1111, **{"itl_p99.9_ms": 88.5})
        assert json.loads(row["extra"])["burstiness"] == 1

    @pytest.mark.parametrize(
        ("text", "lines"),
        [
            ("{0}\n{0}\n", [1, 2]),
            ("{0}{0}", [1, 1]),
            ("[\n{0},\n{0}\n]", [2, 3]),
            ('{{"results": [\n{0}]}}', [2]),
            ("Results:\n```json\n{0}\n```\n", [3]),
        ],
    )
    def test_results_may_be_appended_listed_or_pasted(self, check, text, lines):
        figures = check(text.format(vllm())).contents[RUN_METRICS]
        assert figures.filter(metric="output_throughput")["source_row"].to_list() == lines

    def test_a_latency_without_a_suffix_is_in_seconds(self, check):
        assert only(check(vllm(p99_e2el=3.25)))["e2e_latency_p99_ms"] == 3250

    @pytest.mark.parametrize(
        ("bad", "reason"),
        [
            (vllm(completed=0), "failed_run"),
            (vllm(mean_ttft_ms="xxx"), "wrong_type"),
            (vllm(mean_ttft_ms=-1), "out_of_range"),
            (vllm()[:90], "malformed_row"),
        ],
    )
    def test_a_bad_line_is_quarantined_and_the_others_load(self, check, bad, reason):
        found = check(f"{vllm()}\n{bad}\n{vllm()}\n")
        assert found.rows.height == 2
        assert found.quarantine.select("source_row", "check", "raw_row").rows() == [
            (2, reason, bad)
        ]

    @pytest.mark.parametrize(("completed", "severity"), [(199, "warning"), (150, "error")])
    def test_lost_requests_are_flagged(self, check, completed, severity):
        findings = check(vllm(completed=completed)).findings
        assert findings.filter(check="failed_requests")["severity"].to_list() == [severity]

    def test_zeros_for_what_was_not_sampled_are_no_figures(self, check):
        has(only(check(vllm(mean_tpot_ms=0, median_tpot_ms=0))), tpot_mean_ms=None)

    def test_extra_is_strict_json_without_credentials(self, check):
        text = vllm(api_key="s3cret", command="bench --api-key s3cret", x=float("inf"))
        extra = only(check(text))["extra"]
        assert "s3cret" not in extra
        assert json.loads(extra)["x"] == "inf"

    @pytest.mark.parametrize("margin", ["", "    ", "> ", "2026-03-01T10:15:00Z ", "(pid=7) "])
    def test_a_console_block_is_found_wherever_it_is_pasted(self, check, margin):
        block = "".join(margin + line for line in CONSOLE.splitlines(keepends=True))
        row = only(check(f"# Notes\nNamespace(seed=0, model='org/m', port=1)\n{block}Thanks!\n"))
        has(row, model="org/m", concurrency=16, output_throughput=783.8, ttft_p99_ms=411.11)
        assert row["flags"] == []

    def test_a_stray_line_does_not_end_a_block(self, check):
        noisy = CONSOLE.replace("Mean TTFT", "[warn] slow client\nMean TTFT")
        assert check(noisy).rows.equals(check(CONSOLE).rows)

    def test_a_block_does_not_inherit_from_the_one_before(self, check):
        found = check(f"Namespace(model='org/m')\n{CONSOLE}{CONSOLE}")
        assert found.rows["model"].to_list() == ["org/m", None]

    def test_placeholders_are_never_a_measurement(self, check):
        found = check(CONSOLE.replace("783.80", "xxx"))
        assert (found.rows.height, found.quarantine["check"].to_list()) == (0, ["wrong_type"])

    def test_a_summary_table_beside_a_block_is_only_proposed(self, check):
        found = check(f"{CONSOLE}\n| GPU | output tok/s |\n|-|-|\n| H200 | 783.8 |\n")
        assert found.contents[CLAIMS]["value"].to_list() == [783.8]
        assert found.contents[RUN_METRICS]["run_id"].n_unique() == 1


SGLANG = {
    **{"backend": "sglang", "request_rate": float("inf"), "completed": 10},
    **{"random_input_len": 1024, "total_input_tokens": 5000, "total_output_tokens": 1000},
    **{"output_throughput": 90.5, "mean_e2e_latency_ms": 1100, "concurrency": 0.99},
}


class TestSglang:
    def test_lengths_come_from_the_totals(self, check):
        row = only(check(json.dumps(SGLANG)))
        has(row, framework="sglang", model=None, input_tokens=500, concurrency=None)
        has(row, e2e_latency_mean_ms=1100)

    @pytest.mark.parametrize(
        ("arrange", "gpus", "is_split"),
        [
            (lambda one: one, 8, False),
            (lambda one: one | {"enable_dp_attention": True}, 4, False),
            (lambda one: {"prefill": [one], "decode": [one, one]}, 24, True),
            (lambda one: {"decode": [one]}, None, True),
        ],
    )
    def test_server_info_gives_the_model_and_the_gpus(self, check, arrange, gpus, is_split):
        server = {"model_path": "org/m", "tp_size": 4, "dp_size": 2, "version": "0.5.9"}
        row = only(check(json.dumps(SGLANG | {"server_info": arrange(server)})))
        has(row, model="org/m", framework_version="0.5.9", gpu_count=gpus, disaggregated=is_split)


class TestLlamaBench:
    def test_each_test_is_its_own_metric(self, check):
        pp, tg, both = check(samples.LLAMA_BENCH).rows.to_dicts()
        has(pp, prefill_throughput_mean=5012.25, input_tokens=512, output_tokens=0)
        has(tg, decode_speed_mean=101.5, decode_speed_std=0.25, context_tokens=4096)
        has(both, total_throughput_mean=470, decode_speed_mean=None, prefill_throughput_mean=None)
        has(pp, hardware="l40s", gpu_count=2, precision="q4_k_m", framework="llama_cpp")

    def test_a_second_table_does_not_take_the_first_one_s_gpu(self, check):
        table = samples.LLAMA_BENCH.split("\n", 3)[3]
        found = check(samples.LLAMA_BENCH + table)
        assert found.rows["hardware"].to_list() == ["l40s"] * 3 + [None] * 3

    def test_csv_json_and_json_lines_read_alike(self, check):
        record = {"gpu_info": "NVIDIA L40S", "model_type": "qwen3 8B Q8_0", "n_gpu_layers": 99}
        record |= {"n_prompt": 0, "n_gen": 128, "avg_ts": 71.25, "build_number": 7000}
        as_csv = "\n".join(",".join(f'"{c}"' for c in row) for row in (record, record.values()))
        for text in (as_csv, json.dumps(record), "loading\n" + json.dumps([record], indent=2)):
            has(
                only(check(text + "\n")), decode_speed_mean=71.25, hardware="l40s", precision="q8_0"
            )

    def test_csv_that_a_spreadsheet_saved_with_decimal_commas(self, check):
        found = check("model_type;n_prompt;n_gen;avg_ts\nm;8.192;0;1.096,85\nTotal;;;1.096,85\n")
        has(only(found), input_tokens=8192, prefill_throughput_mean=1096.85)
        assert found.quarantine["source_row"].to_list() == [3]

    def test_a_run_without_gpu_layers_is_the_cpu_s(self, check):
        record = {"gpu_info": "NVIDIA L40S", "cpu_info": "EPYC 9654", "n_gpu_layers": 0}
        text = json.dumps(record | {"n_prompt": 0, "n_gen": 8, "avg_ts": 7.5})
        has(only(check(text)), hardware="cpu_epyc_9654")

    def test_benchy_tells_the_system_from_one_request(self, check):
        pp, tg = check(samples.BENCHY).rows.to_dicts()
        has(pp, prefill_throughput_mean=8000, ttft_mean_ms=980, concurrency=4, framework=None)
        has(tg, output_throughput_mean=200, decode_speed_mean=52, input_tokens=2048)

    def test_benchy_json_reads_like_its_table(self, check):
        one = {"concurrency": 4, "context_size": 4096, "prompt_size": 2048, "response_size": 32}
        rates = {"pp_throughput": 8000, "tg_throughput": 200, "tg_req_throughput": 52}
        one |= {key: {"mean": mean} for key, mean in (rates | {"e2e_ttft": 980}).items()}
        rows = check(json.dumps({"model": "org/Qwen3-8B", "benchmarks": [one]})).rows
        assert rows.drop("extra").equals(
            check(samples.BENCHY).rows.select(rows.drop("extra").columns)
        )


class TestAiperf:
    def test_stacked_tables_are_one_run_and_inter_token_latency_is_tpot(self, check):
        row = only(check(samples.AIPERF_CSV))
        has(row, ttft_median_ms=1140.23, tpot_mean_ms=19.12, itl_mean_ms=38.24, requests=200)
        has(row, output_throughput=783.8, input_tokens=1024)

    def test_wrapped_labels_are_joined_and_a_cut_cell_is_left_out(self, check):
        first, second = check(samples.AIPERF_BOX * 2).rows.to_dicts()
        has(first, ttft_p99_ms=2411.11, decode_speed_mean=52.3, output_throughput=783.8)
        has(second, e2e_latency_p99_ms=None, flags=["incomplete_block"])

    @pytest.mark.parametrize(
        "records",
        [
            {"records": {"ttft": {"unit": "ms", "avg": 1.5}, "request_latency": {"avg": None}}},
            {"time_to_first_token": {"unit": "ns", "avg": 1_500_000}},
        ],
    )
    def test_json_of_either_layout_in_its_own_unit(self, check, records):
        config = {"endpoint": {"model_names": ["m"]}, "loadgen": {"concurrency": 2}}
        more = {"request_throughput": {"avg": 3}, "input_config": config}
        has(only(check(json.dumps(records | more))), ttft_mean_ms=1.5, model="m", concurrency=2)


@pytest.mark.parametrize("layout", [1, 2, 3])
def test_guidellm_gives_its_successful_requests(check, layout):
    row = only(check(samples.guidellm(layout)))
    has(row, model="m", concurrency=16, request_throughput=6.12, output_throughput=783.8, flags=[])
    has(row, tpot_mean_ms=19.12, e2e_latency_mean_ms=2580, **{"e2e_latency_p99.9_ms": 3500})


class TestInferenceX:
    def test_a_disaggregated_row_says_what_each_figure_was_divided_by(self, check):
        found = check(json.dumps([samples.INFERENCEX_ROW]))
        has(only(found), gpu_count=16, framework="trtllm", framework_version=None)
        has(only(found), model_family="deepseek-r1", ttft_median_ms=500, decode_speed_p1=40)
        has(only(found), decode_speed_std=None)
        divided = dict(found.contents[RUN_METRICS].select("metric", "divided_by").rows())
        has(divided, output_throughput_per_gpu=12, total_throughput_per_gpu=16)

    def test_an_aggregated_row_repeats_its_one_gpu_count(self, check):
        row = samples.INFERENCEX_ROW | {"disagg": False, "num_decode_gpu": 4, "spec_method": "none"}
        has(only(check(json.dumps(row))), gpu_count=4, speculation=None)


class TestMlperf:
    def test_nanoseconds_and_limits_are_told_apart(self, check):
        row = only(check(samples.MLPERF))
        has(row, tpot_median_ms=19.0321, request_rate=6.5, scenario="MLPerf Server", flags=[])
        has(row, ttft_ms=None, **{"ttft_p99.9_ms": 411.1111})

    def test_an_invalid_run_is_flagged_with_its_reason(self, check):
        found = check(samples.MLPERF.replace("VALID", "INVALID").replace("Yes", "NO"))
        assert "INVALID. Not so: performance constraints" in found.findings["explanation"][0]

    def test_offline_latency_is_no_request_s(self, check):
        has(only(check(samples.MLPERF.replace("Server", "Offline"))), e2e_latency_mean_ms=None)

    def test_the_published_summary(self, check):
        entry = {"Model": "llama2-70b-99.9", "Scenario": "Offline", "Accelerator": "NVIDIA H200"}
        entry |= {"a#": 8, "Nodes": 2, "Performance_Result": 6e4, "Performance_Units": "Tokens/s"}
        row = only(check(json.dumps([entry])))
        has(
            row,
            model_family="llama-2-70b",
            hardware="h200_sxm",
            gpu_count=16,
            output_throughput=6e4,
        )


def test_silicon_sample_leaves_a_doubtful_gpu_count_unknown(check):
    header = "id,silicon_data_source,backend,model_path,system,mode,isl,osl,batch_size,tp_size,"
    header += "moe_tp_size,moe_ep_size,silicon_ttft_ms,silicon_tpot_ms"
    rows = [
        f"a,silicon_concurrency=4,vllm,org/m,h200_sxm,agg,1024,1024,4,{sizes},100.5,9.25"
        for sizes in ("8,8,1", "64,8,8")
    ]
    found = check("\n".join([header, *rows]) + "\n").rows
    assert found.select("gpu_count", "concurrency", "tpot_ms").rows() == [
        (8, 4, 9.25),
        (None, 4, 9.25),
    ]


@pytest.mark.parametrize(
    "text",
    [
        vllm()[:-40],
        samples.guidellm(3)[:-40],
        CONSOLE[: CONSOLE.index("783.80") + 2],
        samples.AIPERF_CSV[: samples.AIPERF_CSV.index('"2,500.00"')].rstrip(","),
        samples.MLPERF[: samples.MLPERF.index("411111100") + 3],
    ],
)
def test_a_file_that_is_cut_off_is_refused(check, text):
    with pytest.raises(PerflakeError, match="truncated"):
        check(text)


_ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.data())
@pytest.mark.parametrize(
    "record",
    [samples.VLLM, samples.INFERENCEX_ROW, json.loads(samples.guidellm(1))["benchmarks"][0]],
)
def test_whatever_a_field_holds_the_run_is_loaded_quarantined_or_refused(check, record, data):
    changed = record | {data.draw(st.sampled_from(list(record))): data.draw(_ANY_JSON)}
    with suppress(PerflakeError):
        found = check(json.dumps({"benchmarks": [changed]}))
        assert found.rows.height + found.quarantine.height == 1


@given(st.data())
@pytest.mark.parametrize(
    "name", ["CONSOLE", "AIPERF_CSV", "AIPERF_BOX", "LLAMA_BENCH", "BENCHY", "MLPERF"]
)
def test_a_text_that_stops_at_a_line_s_end_gives_no_new_figure(name, data):
    def figures(text):
        _, reading = recognise(Text(text), "file")
        return {(f.metric, f.stat, f.value) for run in reading.runs for f in run.figures}

    lines = getattr(samples, name).splitlines(keepends=True)
    with suppress(BadFile):
        kept = "".join(lines[: data.draw(st.integers(1, len(lines)))])
        assert figures(kept) <= figures("".join(lines))
