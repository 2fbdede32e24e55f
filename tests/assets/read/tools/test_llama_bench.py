import json

import tool_samples as samples
from loaded import has, only


def test_each_test_is_its_own_metric(check):
    pp, tg, both = check(samples.LLAMA_BENCH).rows.to_dicts()
    has(pp, prefill_throughput_mean=5012.25, input_tokens=512, output_tokens=0)
    has(tg, decode_speed_mean=101.5, decode_speed_std=0.25, context_tokens=4096)
    has(both, total_throughput_mean=470, decode_speed_mean=None, prefill_throughput_mean=None)
    has(pp, hardware="l40s", gpu_count=2, precision="q4_k_m", framework="llama_cpp")


def test_a_second_table_does_not_take_the_first_one_s_gpu(check):
    table = samples.LLAMA_BENCH.split("\n", 3)[3]
    found = check(samples.LLAMA_BENCH + table)
    assert found.rows["hardware"].to_list() == ["l40s"] * 3 + [None] * 3


def test_csv_json_and_json_lines_read_alike(check):
    record = {"gpu_info": "NVIDIA L40S", "model_type": "qwen3 8B Q8_0", "n_gpu_layers": 99}
    record |= {"n_prompt": 0, "n_gen": 128, "avg_ts": 71.25, "build_number": 7000}
    as_csv = "\n".join(",".join(f'"{c}"' for c in row) for row in (record, record.values()))
    for text in (as_csv, json.dumps(record), "loading\n" + json.dumps([record], indent=2)):
        has(only(check(text + "\n")), decode_speed_mean=71.25, hardware="l40s", precision="q8_0")


def test_csv_that_a_spreadsheet_saved_with_decimal_commas(check):
    found = check("model_type;n_prompt;n_gen;avg_ts\nm;8.192;0;1.096,85\nTotal;;;1.096,85\n")
    has(only(found), input_tokens=8192, prefill_throughput_mean=1096.85)
    assert found.quarantine["source_row"].to_list() == [3]


def test_csv_with_reworded_headings_and_a_row_of_totals(check):
    found = check("Build,Model Type,N Prompt,N Gen,Avg Ts\nabc,m,0,128,70.5\nTotal,,0,128,70.5\n")
    has(only(found), model="m", decode_speed_mean=70.5)
    assert found.quarantine["source_row"].to_list() == [3]


def test_a_run_without_gpu_layers_is_the_cpu_s(check):
    record = {"gpu_info": "NVIDIA L40S", "cpu_info": "EPYC 9654", "n_gpu_layers": 0}
    text = json.dumps(record | {"n_prompt": 0, "n_gen": 8, "avg_ts": 7.5})
    has(only(check(text)), hardware="cpu_epyc_9654")


def test_benchy_tells_the_system_from_one_request(check):
    pp, tg = check(samples.BENCHY).rows.to_dicts()
    has(pp, prefill_throughput_mean=8000, ttft_mean_ms=980, concurrency=4, framework=None)
    has(tg, output_throughput_mean=200, decode_speed_mean=52, input_tokens=2048)


def test_benchy_json_reads_like_its_table(check):
    one = {"concurrency": 4, "context_size": 4096, "prompt_size": 2048, "response_size": 32}
    rates = {"pp_throughput": 8000, "tg_throughput": 200, "tg_req_throughput": 52}
    one |= {key: {"mean": mean} for key, mean in (rates | {"e2e_ttft": 980}).items()}
    rows = check(json.dumps({"model": "org/Qwen3-8B", "benchmarks": [one]})).rows
    assert rows.drop("extra").equals(check(samples.BENCHY).rows.select(rows.drop("extra").columns))
