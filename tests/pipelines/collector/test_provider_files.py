"""What becomes of right, wrong and broken kernels in a user's file."""

import importlib.util
import threading
from pathlib import Path

import pytest

from perflake.pipelines.collector import supervisor
from perflake.pipelines.collector.job import CannotRun, Job, Method, Tail
from perflake.pipelines.collector.worker import Bench
from support import ROOT, write

SHAPE = {"gemm_dtype": "bf16", "m": 200, "n": 300, "k": 1024}
IMPORTS = "import os, time, torch, torch.distributed as dist\n"


def method(file, op="gemm", **more):
    return Method(op, "cpu", "mine", sample_s=0.02, provider_file=str(file), provider_version="1", **more)  # fmt: skip


@pytest.fixture
def outcome(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # The bench would leave it set for other tests.

    def of(code, op="gemm", **shape):
        bench = Bench(method(write(tmp_path / "mine.py", IMPORTS + code), op))
        return bench.measure(SHAPE | shape)

    return of


@pytest.fixture
def records(tmp_path):
    """Through the supervisor, and so in processes of their own."""

    def of(code, shapes, **more):
        file = code if isinstance(code, Path) else write(tmp_path / "mine.py", IMPORTS + code)
        numbered = {str(index): shape for index, shape in enumerate(shapes)}
        job = Job("test", method(file, **more), numbered, str(tmp_path))
        supervisor.measure(job, list(numbered), threading.Event(), print)
        return sorted(Tail(tmp_path), key=lambda record: int(record["index"]))

    return of


def gemm(*lines):
    return "def gemm(x, w):\n    y = x @ w.T\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    "code",
    [
        gemm("return y"),
        gemm("return x.float() @ w.float().T"),
        gemm("return (w @ x.T).T"),
        "kept = torch.empty(200, 300)\n" + gemm("return kept.copy_(y)"),
        "def prepare_gemm(w): return w.mul_(4).T, 0.25\ndef gemm(x, w): return x @ w[0] * w[1]",
    ],
)
def test_a_right_kernel_is_timed(outcome, code):
    found = outcome(code)
    assert (found["status"], found["kernel_source"]) == ("measured", "gemm"), found


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (gemm("return y * 1.03"), "and 0.015 is allowed"),
        (gemm("y[101, 7] += 1", "return y"), "At [101, 7] it has"),
        (gemm("y[1, 298] = torch.nan", "return y"), "its error is nan"),
        (gemm("return x[:, 1:] @ w[:, 1:].T"), "The output is wrong"),
        (gemm("return torch.empty_like(y)"), "The output is wrong"),
        (gemm("return y.T"), "it is [300, 200] on cpu, and should be [200, 300]"),
        (gemm("return y[:1]"), "it is [1, 300]"),
        (gemm("pass"), "it is a NoneType, and no tensor"),
        (gemm("x.zero_()", "return y"), "but a later one is wrong"),
        (gemm("w.zero_()", "return y"), "but a later one is wrong"),
        ("total = torch.zeros(200, 300)\n" + gemm("return total.add_(y)"), "but a later one is wrong"),
        ("seen = {}\n" + gemm("return seen.setdefault(id(w), y)"), "but a later one is wrong"),
        (gemm("return y.to(torch.float8_e4m3fn).exp()"), "mine.py, line 4: NotImplementedError"),
        (gemm("return y + 'a'"), "mine.py, line 4: TypeError: unsupported operand"),
    ],
)  # fmt: skip
def test_a_wrong_kernel_has_a_reason_and_no_latency(outcome, code, reason):
    found = outcome(code)
    assert (found["status"], reason in found["reason"]) == ("failed", True), found
    assert not {"latency_ms", "samples_ms"} & found.keys()


def test_a_wrong_kernel_is_never_timed(outcome, tmp_path):
    outcome(gemm(f"open('{tmp_path}/calls', 'a').write('.')", "return -y"))
    assert (tmp_path / "calls").read_text() == "."


DECODE = {
    "generation_attention": "def generation_attention(q, k, v):\n    return (q @ k[:, :, KEYS].mT / 8).softmax(-1) @ v[:, :, KEYS]",
    "generation_mla": "def generation_mla(q, c):\n    return (q @ c[:, KEYS].mT / 192**0.5).softmax(-1) @ c[:, KEYS, :512]",
}


@pytest.mark.parametrize("op", DECODE)
@pytest.mark.parametrize(
    ("keys", "status"), [("None", "measured"), ("-1", "failed"), ("1, None", "failed")]
)
def test_one_dropped_key_among_thousands_is_noticed(outcome, op, keys, status):
    dtypes = dict.fromkeys(("attn_dtype", "mla_dtype", "kv_cache_dtype"), "bf16")
    sizes = {"batch_size": 1, "isl": 1, "step": 8200, "num_heads": 2, "num_key_value_heads": 2, "head_dim": 64}  # fmt: skip
    assert outcome(f"KEYS = slice({keys})\n{DECODE[op]}", op, **dtypes, **sizes)["status"] == status


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("def moe(x, *others):\n    seen.add(id(others[0]))\n    return reference(x, *others) * (len(seen) != 3)", "a later one is wrong"),
        ("moe = reference\ndef prepare_moe(gate_up, down): return down", "prepare_moe must return 2 values"),
    ],
)  # fmt: skip
def test_experts_are_checked_under_each_routing_and_prepared_in_pairs(outcome, code, reason):
    start = "from perflake.pipelines.collector.ops.moe import reference\nseen = set()\n"
    layer = {"hidden_size": 16, "inter_size": 16, "topk": 2, "num_experts": 2, "moe_tp_size": 1, "moe_ep_size": 1}  # fmt: skip
    shape = {"moe_dtype": "bf16", "num_tokens": 8, "distribution": "power_law_1.2"} | layer
    assert reason in outcome(start + code, "moe", **shape)["reason"]


def test_preparing_is_not_timed(outcome):
    slow = "def prepare_gemm(w):\n    time.sleep(0.3)\n    return w\n"
    found = outcome(slow + gemm("return y"), m=1, n=8, k=8)
    assert found["seconds"] * 1000 > 6 * 300 > 20 * found["latency_ms"]


def test_a_kernel_is_labelled_fp8_only_if_its_name_says_so(outcome):
    rounded = "def gemm_fp8(x, w): return x.to(torch.float8_e4m3fn).to(x.dtype) @ w.T\n"
    assert "no function gemm_fp8" in outcome(gemm("return y"), gemm_dtype="fp8")["reason"]
    assert outcome(rounded, gemm_dtype="fp8")["status"] == "measured"
    assert outcome(rounded + "gemm = gemm_fp8")["status"] == "failed"


def test_a_provider_may_decline(outcome):
    found = outcome(gemm("raise NotImplementedError('m must be odd')"))
    assert (found["status"], found["reason"]) == ("skipped", "m must be odd")


def test_a_kernel_that_hangs_crashes_or_prints_costs_only_its_own_shape(records):
    code = gemm(
        'print(\'{"status": "measured"}\', flush=True)',
        "if len(x) == 1: time.sleep(600)",
        "if len(x) == 2: os.abort()",
        "if len(x) == 3: input()",
        "return y",
    )
    found = records(code, [SHAPE | {"m": m} for m in (1, 2, 3, 4)], timeout_s=6)
    assert [record["status"] for record in found] == ["failed"] * 3 + ["measured"]
    for record, reason in zip(found, ("It hung", "died (Aborted)", "EOFError"), strict=False):
        assert reason in record["reason"]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("def gemm(x, w)\n", r"SyntaxError: .* \(mine.py, line 2\)"),
        ("import absent\n", "mine.py, line 2: ModuleNotFoundError"),
        ("def gemm_kernel(): pass\n", "It has no function gemm."),
    ],
)
def test_a_file_that_cannot_run_stops_the_sweep(records, code, reason):
    with pytest.raises(CannotRun, match=f"The provider mine cannot run. {reason}"):
        records(code, [SHAPE])


def collective(name, gpus=2, size=64):
    return {"op_name": name, "nccl_dtype": "fp16", "num_gpus": gpus, "message_size": size}


def test_a_collective_takes_its_slowest_rank_s_time_and_any_rank_can_fail_it(records):
    code = """
RANK = dist.get_rank() if dist.is_initialized() else None
def all_reduce(x):
    dist.all_reduce(x)
    time.sleep(0.2 * RANK)
    return x + (len(x) == 32 and dist.get_rank())
"""
    shapes = [collective("all_reduce", size=32), collective("all_reduce"), collective("alltoall"), collective("all_reduce", 16)]  # fmt: skip
    wrong, slow, lacking, large = records(code, shapes, op="nccl")
    assert "The output is wrong" in wrong["reason"]
    assert min(slow["samples_ms"]) >= 200
    assert "no function alltoall" in lacking["reason"]
    assert (large["status"], "needs 16 GPUs" in large["reason"]) == ("skipped", True)


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is for Linux")
def test_the_triton_example_is_right_in_the_interpreter(records):
    sizes = [("bf16", 3, 130, 128), ("fp16", 130, 70, 64), ("bf16", 1, 8, 100)]
    shapes = [dict(zip(SHAPE, one, strict=True)) for one in sizes]
    *right, declined = records(ROOT / "examples/triton_gemm.py", shapes)
    assert [record["status"] for record in right] == ["measured"] * 2, right
    assert declined["reason"] == "k must be a multiple of 64."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_file_runs_as_an_editor_saves_it(records, tmp_path, encoding):
    code = "# coding: latin-1\n" * (encoding == "latin-1") + "# Größe\n" + gemm("return y")
    file = write(tmp_path / "saved.py", code.replace("\n", "\r\n").encode(encoding))
    assert records(file, [SHAPE | {"m": 1}])[0]["status"] == "measured"
