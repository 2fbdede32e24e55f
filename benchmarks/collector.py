"""The collector's CPU timings over those of torch.utils.benchmark, for the same calls.

python benchmarks/collector.py

Both use torch's default thread count. The exit status is 1 if they differ by more than the noise.
"""

import importlib
import statistics
import sys
from collections.abc import Callable, Sequence

import torch
from torch.utils.benchmark import Timer

from perflake.pipelines.collector.case import Case
from perflake.pipelines.collector.job import Method, Shape
from perflake.pipelines.collector.provider import Provider
from perflake.pipelines.collector.worker import Bench

ROUNDS = 7
NOISE = 0.1

_HEADS = {"attn_dtype": "bf16", "kv_cache_dtype": "bf16", "num_heads": 8, "num_key_value_heads": 2}
SHAPES: list[tuple[str, Shape]] = [
    ("gemm", {"gemm_dtype": "bf16", "m": 8, "n": 256, "k": 256}),
    ("gemm", {"gemm_dtype": "bf16", "m": 512, "n": 1024, "k": 1024}),
    ("context_attention", _HEADS | {"batch_size": 1, "isl": 512, "head_dim": 64}),
    ("generation_attention", _HEADS | {"batch_size": 4, "isl": 1, "step": 2047, "head_dim": 64}),
]


def theirs_ms(calls: Sequence[Callable[[], object]]) -> float:
    timer = Timer(
        "for call in calls: call()", globals={"calls": calls}, num_threads=torch.get_num_threads()
    )
    with torch.inference_mode():
        return float(timer.blocked_autorange(min_run_time=0.3).median) * 1000 / len(calls)


def main() -> int:
    ratios = []
    for op, shape in SHAPES:
        module = importlib.import_module(f"perflake.pipelines.collector.ops.{op}")
        bench = Bench(method := Method(op, "cpu"))
        calls = Case(module.problem(shape, bench.device, 2**30), Provider(method)).calls
        rounds = [bench.measure(shape)["latency_ms"] / theirs_ms(calls) for _ in range(ROUNDS)]
        ratios.append(statistics.median(rounds))
        print(f"{op:21} {ratios[-1]:.2f}  (rounds from {min(rounds):.2f} to {max(rounds):.2f})")
    return any(abs(ratio - 1) > NOISE for ratio in ratios)


if __name__ == "__main__":
    sys.exit(main())
