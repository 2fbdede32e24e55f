"""The collector on a real GPU. These need only torch and pytest, and not perflake's dependencies:

python -m pytest --confcutdir tests/gpu tests/gpu
"""

import json
import sys
import threading
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"),
]

sys.path.append(str(Path(__file__).parents[2] / "pipelines"))
from collector import supervisor  # noqa: E402
from collector.job import Job, Method  # noqa: E402
from collector.worker import Bench  # noqa: E402


def gemm(dtype, m, n, k):
    return {"gemm_dtype": dtype, "m": m, "n": n, "k": k}


def attention(isl, step=0, kv_heads=8, dtype="bf16", **more):
    sizes = {"batch_size": 2, "isl": isl, "step": step, "num_heads": 32, "head_dim": 128}
    return (
        {"attn_dtype": dtype, "kv_cache_dtype": dtype, "num_key_value_heads": kv_heads}
        | sizes
        | more
    )


def measured(op, shape, **method):
    outcome = Bench(Method(op, **method)).measure(shape)
    assert outcome["status"] == "measured", outcome
    return outcome


@pytest.mark.parametrize(
    "sizes", [(1, 4096, 4096), (33, 384, 640), (8, 128, 128), (2048, 1024, 7168)], ids=str
)
@pytest.mark.parametrize("dtype", ["bf16", "fp16", "fp8", "fp8_block"])
def test_gemm_is_right_and_timed(dtype, sizes):
    capability = torch.cuda.get_device_capability()
    if (dtype == "fp8" and capability < (8, 9)) or (dtype == "fp8_block" and capability[0] != 9):
        assert Bench(Method("gemm")).measure(gemm(dtype, *sizes))["status"] != "failed"
        return
    outcome = measured("gemm", gemm(dtype, *sizes))
    assert outcome["weight_copies"] == 6
    assert 0.001 < outcome["latency_ms"] < 5


@pytest.mark.parametrize(
    "shape",
    [
        attention(1024),
        attention(77, kv_heads=32, dtype="fp16"),
        attention(1, 4095),
        attention(1, 4095, window_size=128),
        attention(1),
    ],
)
def test_attention_is_right_and_uses_a_fused_backend(shape):
    assert measured("context_attention", shape)["kernel_source"] != "sdpa_math"


def test_the_graph_agrees_with_eager_timing_of_a_long_kernel():
    from torch.utils.benchmark import Timer

    x, weight = torch.randn(2, 4096, 4096, dtype=torch.bfloat16, device="cuda")
    eager = Timer("torch.nn.functional.linear(x, weight)", globals={"x": x, "weight": weight})
    expected = eager.timeit(100).median * 1000
    assert measured("gemm", gemm("bf16", 4096, 4096, 4096))["latency_ms"] == pytest.approx(
        expected, rel=0.2
    )


def test_a_cold_cache_slows_a_kernel_whose_weights_fit_in_it():
    warm, cold = (
        measured("gemm", gemm("bf16", 1, 1024, 2048), cold_cache=cold) for cold in (False, True)
    )
    assert cold["latency_ms"] > 1.1 * warm["latency_ms"]


def test_a_job_records_its_conditions_and_skips_what_is_too_big(tmp_path):
    shapes = {"0": gemm("bf16", 2**20, 2**20, 128), "1": gemm("bf16", 4096, 4096, 4096)}
    supervisor.measure(
        Job("test", Method("gemm"), shapes, str(tmp_path)), list(shapes), threading.Event(), print
    )
    records = (
        json.loads(line)
        for path in tmp_path.glob("*.jsonl")
        for line in path.read_text().splitlines()
    )
    huge, usual = sorted(records, key=lambda record: record["index"])
    assert (huge["status"], usual["status"]) == ("skipped", "measured")
    assert usual["environment"]["device"] == torch.cuda.get_device_name()
    assert usual["environment"]["driver"]
    assert 0 < usual["sm_clock_mhz"] <= usual["max_sm_clock_mhz"]
    assert usual["power_w"] > 0
