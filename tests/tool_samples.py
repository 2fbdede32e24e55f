"""Small made-up outputs in each benchmark tool's layout. All describe one consistent run."""

import json

VLLM = {
    "date": "20260301-101500",
    "backend": "vllm",
    "model_id": "org/Llama-3.1-8B-Instruct-FP8",
    "num_prompts": 200,
    "request_rate": "inf",
    "max_concurrency": 16,
    "completed": 200,
    "total_input_tokens": 204_800,
    "total_output_tokens": 25_600,
    "request_goodput:": None,
    "request_throughput": 6.12345,
    "output_throughput": 783.8016,
    "total_token_throughput": 7054.2144,
    "mean_ttft_ms": 152.3456,
    "p99_ttft_ms": 411.1111,
    "median_ttft_ms": 140.2345,
    "mean_tpot_ms": 19.1234,
    "median_tpot_ms": 19.0321,
    "p99.9_itl_ms": 88.5,
    "burstiness": 1.0,
}


def vllm(**changes):
    return json.dumps(VLLM | changes)


CONSOLE = """\
============ Serving Benchmark Result ============
Successful requests:                     200
Maximum request concurrency:             16
Total input tokens:                      204800
Total generated tokens:                  25600
Request throughput (req/s):              6.12
Output token throughput (tok/s):         783.80
Peak output token throughput (tok/s):    900.00
Total Token throughput (tok/s):          7054.21
---------------Time to First Token----------------
Mean TTFT (ms):                          152.35
P99 TTFT (ms):                           411.11
-----Time per Output Token (excl. 1st token)------
Mean TPOT (ms):                          19.12
==================================================
"""

AIPERF_CSV = """\
Metric,avg,min,max,p50
Time to First Token (ms),"1,152.35",90.10,"2,411.11","1,140.23"
Inter Token Latency (ms),19.12,18.00,21.00,19.03
Inter Chunk Latency (ms),38.24,1.00,60.00,38.00
Request Latency (ms),"3,580.59","2,500.00","5,000.00","3,500.00"
Input Sequence Length (tokens),"1,024.00","1,024.00","1,024.00","1,024.00"
Output Sequence Length (tokens),128.00,128.00,128.00,128.00

Metric,Value
Output Token Throughput (tokens/sec),783.80
Request Count,200.00
"""

AIPERF_BOX = """\
┏━━━━━━━━━━━━━━━━━━━━━━━━━┳━━━━━━━━━━┳━━━━━━━━━━┓
┃                  Metric ┃      avg ┃      p99 ┃
┡━━━━━━━━━━━━━━━━━━━━━━━━━╇━━━━━━━━━━╇━━━━━━━━━━┩
│     Time to First Token │ 1,152.35 │ 2,411.11 │
│                    (ms) │          │          │
│    Request Latency (ms) │ 3,580.59 │  14,999… │
│ Output Token Throughput │    52.30 │    55.00 │
│                Per User │          │          │
│       (tokens/sec/user) │          │          │
│ Output Token Throughput │   783.80 │      N/A │
│            (tokens/sec) │          │          │
└─────────────────────────┴──────────┴──────────┘
"""

LLAMA_BENCH = """\
ggml_cuda_init: found 2 CUDA devices:
  Device 0: NVIDIA L40S, compute capability 8.9, VMM: yes
  Device 1: NVIDIA L40S, compute capability 8.9, VMM: yes
| model | size | backend | ngl | test | t/s |
| ----- | ---: | ------- | --: | ---: | --: |
| qwen3 8B Q4_K - Medium | 4.68 GiB | CUDA | 99 | pp512 | 5012.25 ± 10.50 |
| qwen3 8B Q4_K - Medium | 4.68 GiB | CUDA | 99 | tg128 @ d4096 | 101.50 ± 0.25 |
| qwen3 8B Q4_K - Medium | 4.68 GiB | CUDA | 99 | pp512+tg128 | 470.00 ± 1.00 |

build: 0123abc (7000)
"""

BENCHY = """\
| model | test | t/s (total) | t/s (req) | e2e_ttft (ms) |
|:--|--:|--:|--:|--:|
| org/Qwen3-8B | pp2048 @ d4096 (c4) | 8000.00 ± 5.00 | 2100.00 ± 9.00 | 980.00 ± 3.00 |
| org/Qwen3-8B | tg32 @ d4096 (c4) | 200.00 ± 1.00 | 52.00 ± 0.50 | |
"""

MLPERF = """\
================================================
MLPerf Results Summary
================================================
SUT name : Example
Scenario : Server
Completed samples per second    : 6.12
Completed tokens per second: 783.80
Result is : VALID
  Performance constraints satisfied : Yes

Mean latency (ns)               : 2580590000
99.90 percentile first token latency (ns)   : 411111100
50.00 percentile time to output token (ns)   : 19032100

Test Parameters Used
target_qps : 6.5
ttft_latency (ns): 2000000000

No errors encountered during test.
"""

INFERENCEX_ROW = {
    "hardware": "gb200",
    "framework": "dynamo-trt",
    "model": "dsr1",
    "precision": "fp4",
    "spec_method": "mtp",
    "disagg": True,
    "num_prefill_gpu": 4,
    "num_decode_gpu": 12,
    "isl": 1024,
    "osl": 1024,
    "conc": 256,
    "date": "2026-03-01",
    "image": "x/dynamo:0.8.1",
    "metrics": {
        "tput_per_gpu": 1500.0,
        "output_tput_per_gpu": 1000.0,
        "avg_power_w": 700.0,
        "median_ttft": 0.5,
        "median_tpot": 0.02,
        "p99_intvty": 40.0,
        "std_intvty": 900.0,
    },
}


def guidellm(layout):
    def of(mean, **more):
        return {"successful": {"mean": mean, **more}, "total": {"mean": 1}}

    totals = {"successful": 200, "errored": 0, "incomplete": 15}
    strategy = {"type_": "concurrent", "streams": 16}
    metrics = {
        "requests_per_second": of(6.12, median=0.1),
        "output_tokens_per_second": of(783.8),
        "tokens_per_second": of(7054.2),
        "request_latency": of(2.58, percentiles={"p001": 2.1, "p999": 3.5}),
        "inter_token_latency_ms": of(19.12),
        "time_per_output_token_ms": of(20.16),
        "prompt_token_count": of(1024),
        "output_token_count": of(128),
    }
    newer = {"metrics": metrics | {"request_totals": totals}}
    benchmark = {
        1: {"args": {"strategy": strategy}, "worker": {"backend_model": "m"}, "metrics": metrics}
        | {"request_totals": totals},
        2: {"scheduler": {"strategy": strategy}, "benchmarker": {"backend": {"model": "m"}}}
        | newer,
        3: {"config": {"strategy": strategy, "backend": {"model": "m"}}} | newer,
    }[layout]
    return json.dumps({"benchmarks": [benchmark]}, indent=1)


def point(hardware, concurrency, tpot_ms, ttft_ms=100.0, gpus=1, tokens=(1024, 1024), **changes):
    """A vLLM result whose figures agree with each other."""
    rate = concurrency * 1000 / (ttft_ms + tpot_ms * (tokens[1] - 1))
    fields = {
        "model_id": "Qwen/Qwen3-32B",
        "hardware": hardware,
        "gpu_count": gpus,
        "completed": 100,
        "total_input_tokens": 100 * tokens[0],
        "total_output_tokens": 100 * tokens[1],
        "max_concurrency": concurrency,
        "output_throughput": rate * tokens[1],
        "median_ttft_ms": ttft_ms,
        "median_tpot_ms": tpot_ms,
    }
    return json.dumps(fields | changes) + "\n"
