"""The collector on a real GPU. These need only torch and pytest, and not perflake's dependencies:

python -m pytest --confcutdir tests/gpu tests/gpu
"""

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
from collector.job import Job, Method, Tail  # noqa: E402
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


def records(folder, shapes, op="gemm", **method):
    """Through the supervisor, and so in processes of their own."""
    numbered = {str(index): shape for index, shape in enumerate(shapes)}
    job = Job("test", Method(op, **method), numbered, str(folder))
    supervisor.measure(job, list(numbered), threading.Event(), print)
    return sorted(Tail(folder), key=lambda record: int(record["index"]))


def of_file(path):
    return {"provider": path.stem, "provider_file": str(path), "provider_version": "test"}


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
    huge, usual = records(
        tmp_path, [gemm("bf16", 2**20, 2**20, 128), gemm("bf16", 4096, 4096, 4096)]
    )
    assert (huge["status"], usual["status"]) == ("skipped", "measured")
    assert usual["environment"]["device"] == torch.cuda.get_device_name()
    assert usual["environment"]["driver"]
    assert 0 < usual["sm_clock_mhz"] <= usual["max_sm_clock_mhz"]
    assert usual["power_w"] > 0
    assert isinstance(usual["throttle_reasons"], list)


@pytest.mark.parametrize(
    ("op", "batch", "heads", "isl", "step"),
    [
        ("context_mla", 2, 16, 1024, 0),
        ("context_mla", 1, 128, 77, 0),
        ("generation_mla", 1, 16, 1, 32767),
        ("generation_mla", 64, 128, 1, 2047),
    ],
)
def test_latent_attention_is_right_and_timed(op, batch, heads, isl, step):
    sizes = {"batch_size": batch, "num_heads": heads, "isl": isl, "step": step, "tp_size": 1}
    outcome = measured(op, {"mla_dtype": "bf16", "kv_cache_dtype": "bf16"} | sizes)
    assert outcome["kernel_source"] != "sdpa_math"
    assert 0.001 < outcome["latency_ms"] < 10


@pytest.mark.parametrize("distribution", ["balanced", "power_law_1.01"])
@pytest.mark.parametrize(("tokens", "tp", "ep"), [(1, 1, 1), (33, 4, 1), (4096, 1, 8)])
def test_experts_are_right_and_timed(distribution, tokens, tp, ep):
    layer = {"hidden_size": 2048, "inter_size": 768, "topk": 8, "num_experts": 128}
    split = {"moe_tp_size": tp, "moe_ep_size": ep, "distribution": distribution}
    shape = {"moe_dtype": "bf16", "num_tokens": tokens} | layer | split
    if torch.cuda.get_device_capability()[0] not in (9, 10):
        assert Bench(Method("moe")).measure(shape)["status"] == "skipped"
        return
    assert 0.005 < measured("moe", shape)["latency_ms"] < 10


def test_collectives_are_right_or_skipped_for_lack_of_gpus(tmp_path):
    shapes = [
        {"op_name": name, "nccl_dtype": dtype, "num_gpus": 2, "message_size": size}
        for name in ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
        for dtype, size in (("fp16", 256), ("bf16", 2**24), ("int8", 2**16))
    ]
    found = [(one["status"], one.get("kernel_source")) for one in records(tmp_path, shapes, "nccl")]
    expected = ("measured", "NCCL") if torch.cuda.device_count() > 1 else ("skipped", None)
    assert found == [expected] * len(shapes)


def test_the_triton_example_is_right_and_near_torch(tmp_path):
    pytest.importorskip("triton")
    shapes = [gemm("bf16", 4096, 4096, 4096), gemm("fp16", 3, 130, 128)]
    example = Path(__file__).parents[2] / "examples/triton_gemm.py"
    large, odd = records(tmp_path, shapes, **of_file(example))
    assert (large["status"], odd["status"]) == ("measured", "measured"), (large, odd)
    assert 0.5 < large["latency_ms"] / measured("gemm", shapes[0])["latency_ms"] < 5


BROKEN = """
import torch
first = []
def gemm(x, weight):
    y = x @ weight.T
    if len(x) == 1:  # a fault that breaks the context
        y[0, torch.tensor([10**6], device="cuda")] = 0
    if len(x) == 2:  # a wait for the GPU, which no graph can hold
        y.sum().item()
    if len(x) == 3:  # an output that the graph does not write
        first.append(y)
        return first[0]
    return y
"""


def test_a_kernel_that_breaks_the_gpu_or_the_graph_costs_only_its_own_shape(tmp_path):
    (file := tmp_path / "broken.py").write_text(BROKEN)
    found = records(tmp_path, [gemm("bf16", m, 256, 256) for m in (1, 2, 3, 4)], **of_file(file))
    assert [record["status"] for record in found] == ["failed"] * 3 + ["measured"]
