import json
import os
import signal
import threading
from dataclasses import replace
from itertools import count, cycle

import psutil
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from perflake.pipelines.collector import devices, stopping, supervisor
from perflake.pipelines.collector.case import Case
from perflake.pipelines.collector.job import Job, Method, Tail
from perflake.pipelines.collector.ops import gemm as gemm_op
from perflake.pipelines.collector.provider import Provider
from perflake.pipelines.collector.providers import torch as provider
from perflake.pipelines.collector.worker import Bench
from support import wait_for


def gemm(dtype="bf16", m=8, n=256, k=256):
    return {"gemm_dtype": dtype, "m": m, "n": n, "k": k}


def attention(isl, step=0, **more):
    dtypes = {"attn_dtype": "bf16", "kv_cache_dtype": "bf16"}
    sizes = {"batch_size": 2, "isl": isl, "step": step, "num_heads": 8, "num_key_value_heads": 2}
    return dtypes | sizes | {"head_dim": 64} | more


def outcome(shape, **method):
    op = "gemm" if "m" in shape else "context_attention"
    return Bench(Method(op, "cpu", sample_s=0.05, **method)).measure(shape)


@pytest.mark.parametrize(
    "shape",
    [
        gemm(),
        gemm("fp16", 1, 1, 1),
        gemm("fp8"),
        attention(70),
        attention(1, 99),
        attention(1, 99, window_size=16),
    ],
)
def test_each_op_is_measured_and_agrees_with_its_reference(shape):
    found = outcome(shape)
    assert found["status"] == "measured", found
    assert (
        min(found["samples_ms"]) * 0.999 <= found["latency_ms"] <= max(found["samples_ms"]) * 1.001
    )
    assert (
        found["output_error"] == outcome(shape)["output_error"] < 0.05
    )  # so the inputs are seeded


def test_a_cold_cache_is_a_method_of_its_own():
    bench = Bench(Method("gemm", "cpu", cold_cache=True, sample_s=0.05))
    assert bench.measure(gemm())["calls_per_sample"] == 1
    assert bench.environment["timing_method"] == "wall_clock_cold_cache"
    assert bench.environment["cpu_threads"] == torch.get_num_threads()


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        (gemm("nvfp4"), "no function gemm_nvfp4"),
        (gemm("q4_k_m"), "cannot check an output in q4_k_m"),
        (gemm("fp8", n=24), "multiples of 16"),
        (gemm("fp8_block"), "needs a GPU"),
        (gemm(m=2**20, n=2**20), "GiB"),
        (attention(8, kv_cache_dtype="fp8"), "no function context_attention_bf16_fp8"),
        (attention(64, window_size=16), "no sliding window"),
    ],
)
def test_what_cannot_be_measured_is_skipped_with_its_reason(shape, reason):
    found = outcome(shape)
    assert (found["status"], reason in found["reason"]) == ("skipped", True)


def test_attention_without_its_mask_is_caught_as_wrong(monkeypatch):
    right = provider.F.scaled_dot_product_attention
    monkeypatch.setattr(
        provider.F,
        "scaled_dot_product_attention",
        lambda *a, **k: right(*a, **k | {"is_causal": False}),
    )
    found = outcome(attention(70))
    assert (found["status"], "latency_ms" in found) == ("failed", False)


@pytest.mark.parametrize(
    ("samples", "seconds", "taken", "why"),
    [
        (cycle([1.0, 1.001]), 9, 10, "quiet"),
        (cycle([1.0, 1.5]), 9, 29, "settled"),
        (count(1), 0, 3, "time_limit"),
    ],
)
def test_when_sampling_stops(samples, seconds, taken, why):
    kept, reason = stopping.sample(lambda: next(samples), seconds)
    assert (len(kept), reason) == (taken, why)


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.append((str(function), args))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("dtype", ["bf16", "fp16", "fp8", "fp8_block"])
def test_gemm_on_fake_cuda_tensors_has_the_layouts_that_cublas_needs(dtype):
    with FakeTensorMode():
        problem = gemm_op.problem(gemm(dtype, 33, 384, 640), torch.device("cuda", 0), 2**30)
        case = Case(problem, Provider(Method("gemm")))
        with Calls() as calls:
            output = case.calls[0]()
    assert (output.shape, output.device.type, len(case.calls)) == ((33, 384), "cuda", 6)
    assert output.dtype == (torch.float16 if dtype == "fp16" else torch.bfloat16)
    if "fp8" in dtype:
        assert any("vector_norm" in name for name, _ in calls.seen)  # quantising is timed
        [(a, b, *scales)] = (args for name, args in calls.seen if "_scaled_mm" in name)
        assert (a.dtype, a.stride(), b.dtype, b.stride()) == (
            torch.float8_e4m3fn,
            (640, 1),
            torch.float8_e4m3fn,
            (1, 640),
        )
    if dtype == "fp8_block":
        [of_a], [of_b] = scales[0], scales[3]
        assert (of_a.dtype, of_a.shape, of_a.stride()) == (torch.float32, (36, 5), (1, 36))
        assert (of_b.dtype, of_b.shape, of_b.stride()) == (torch.float32, (8, 3), (1, 8))


def test_fewer_weight_copies_are_used_when_memory_is_short():
    assert gemm_op.problem(gemm(), torch.device("cpu"), 700_000).copies == 2


class Measuring:
    """A job, measured in the background. Its slow shapes give a test time to interfere."""

    def __init__(self, folder, shapes, **job):
        folder.mkdir()
        shapes = {str(index): shape for index, shape in enumerate(shapes)}
        job = replace(Job("test", Method("gemm", "cpu", timeout_s=6), shapes, str(folder)), **job)
        self.cancelled, self.log, self.folder = threading.Event(), [], folder
        self.thread = threading.Thread(
            target=supervisor.measure, args=(job, list(shapes), self.cancelled, self.log.append)
        )
        self.thread.start()

    def records(self):
        return list(Tail(self.folder))


@pytest.mark.parametrize(
    ("number", "reason"), [(signal.SIGSTOP, "It hung"), (signal.SIGSEGV, "The worker died")]
)
def test_a_hung_or_crashed_kernel_costs_one_shape(tmp_path, number, reason):
    job = Measuring(tmp_path / "job", [gemm(), gemm(m=4096, n=4096, k=4096), gemm()])
    wait_for(job.records, 90, "the first result")
    [worker] = (child for child in psutil.Process().children() if "worker" in child.cmdline())
    worker.send_signal(number)
    job.thread.join(120)
    assert [record["status"] for record in job.records()] == ["measured", "failed", "measured"]
    assert reason in job.records()[1]["reason"]
    assert not worker.is_running()


def test_a_device_that_another_sweep_holds_is_waited_for(tmp_path):
    lock = devices.try_lock("cpu")
    job = Measuring(tmp_path / "job", [gemm()])
    wait_for(lambda: "Waiting for another sweep" in json.dumps(job.log), 90, "it to wait")
    assert not job.records()
    os.close(lock)
    job.thread.join(120)
    assert len(job.records()) == 1
