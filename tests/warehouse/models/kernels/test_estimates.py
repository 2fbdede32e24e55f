import json
import shutil

import pandas as pd
import polars as pl
import pytest

import perflake
from perflake.assets.estimate.backtests import backtest
from perflake.assets.step import Step
from perflake.warehouse.models.kernels.estimator import Estimator
from perflake.warehouse.models.kernels.model import Model
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake
from support import gemm_csv, gemm_ms, ingest, one, scaled, write

MS = (8, 16, 32, 64, 128, 256, 512, 1024, 2048)


def estimator(lake, op="gemm", target="h200/vllm"):
    return Estimator.of(Snapshot.newest(lake), op, target)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """One row is impossibly fast, and one shape was timed three times."""
    folder = tmp_path_factory.mktemp("estimates")
    lake, row = Lake.create(folder / "lake"), "VLLM,0.12.0,H200,gemm,default,bfloat16"
    more = [
        f"{row},1500,4096,4096,0.0001",
        *(f"{row},4,2048,2048,{ms}" for ms in (0.004, 0.0042, 0.005)),
    ]
    ingest(lake, write(folder / "a.csv", gemm_csv(ms=MS) + "\n".join(more) + "\n"))
    return lake


def test_each_shape_is_answered_in_order_on_its_own_basis(small):
    shapes = pd.DataFrame(
        {"m": [1500, 4, 20_000, 64, -1], "gemm_dtype": ["float16", "bf16", "BF16", "fp8", "bf16"]}
    ).assign(n=[4096, 2048, 4096, 4096, 4096], k=lambda shapes: shapes.n)
    inside, measured, beyond, unknown, invalid = perflake.estimate(
        "gemm", "H200/vLLM", shapes, small.root
    ).to_dicts()
    assert (inside["basis"], measured["basis"], beyond["basis"]) == (
        "interpolated",
        "measured",
        "extrapolated",
    )
    assert inside["latency_ms"] == pytest.approx(gemm_ms(1500, 4096, 4096), rel=0.03)
    assert "m=1024 n=4096 k=4096" in " ".join(inside["nearest"])
    assert (measured["latency_ms"], measured["high_ms"]) == (0.0042, 0.005)
    assert beyond["low_ms"] < gemm_ms(20_000, 4096, 4096) < beyond["high_ms"]
    assert beyond["high_ms"] / beyond["low_ms"] > 1.2 * inside["high_ms"] / inside["low_ms"]
    assert (unknown["basis"], unknown["latency_ms"]) == ("refused", None)
    assert "It has gemm_dtype bf16" in unknown["reason"]
    assert invalid["reason"].startswith("m must be a whole number")


def test_the_command_takes_one_shape_or_a_file(small, cli, tmp_path):
    def estimate(*arguments):
        return cli("estimate", "gemm", *arguments, "--lake", small.root, "--format", "json")

    [row] = estimate("--on", "h200/vllm", "m=100", "n=2048", "k=2048").json()
    assert (row["basis"], row["target"]) == ("interpolated", "h200_sxm/vllm/0.12.0")
    file = write(tmp_path / "shapes.csv", gemm_csv(ms=[16, 17]))
    assert [r["basis"] for r in estimate("--on", "h200/vllm", "--shapes", file).json()][:2] == [
        "measured",
        "interpolated",
    ]
    assert estimate("--on", "h200/vllm", "m=1").status == 2
    assert "no gemm table for l40s/vllm" in estimate("--on", "l40s/vllm", "m=1").err
    [empty] = estimate("--on", "h200/vllm", "m=0", "n=2048", "k=2048").json()
    assert (empty["basis"], empty["latency_ms"]) == ("refused", None)
    assert empty["reason"].startswith("m is 0, so there is no work to time.")


def test_no_estimate_is_below_the_physical_floor(lake, tmp_path):
    """These timings do not grow at all, so their trend would break the peak."""
    ingest(lake, write(tmp_path / "a.csv", gemm_csv(ms=MS, latency=lambda *_: 0.1)))
    shapes = pl.DataFrame({"gemm_dtype": "bf16", "m": [2**20], "n": 4096, "k": 4096})
    at_the_peak_ms = 2 * 2**20 * 4096 * 4096 / 989e9  # An H200 does 989 TFLOP/s.
    assert estimator(lake).estimate(shapes)["low_ms"][0] == pytest.approx(at_the_peak_ms)


def test_the_cache_is_json_that_follows_the_rows_and_may_be_damaged(small, tmp_path, monkeypatch):
    lake = Lake.open(shutil.copytree(small.root, tmp_path / "copy"))
    fitted = estimator(lake).model.parameters
    [path] = (lake.cache / "models").iterdir()
    assert json.loads(path.read_text().partition("\n")[2])["kernel"] == fitted.kernel
    with monkeypatch.context() as patched:
        patched.delattr(Model, "fit")
        assert estimator(lake).model.parameters == fitted
    path.write_bytes(path.read_bytes()[:-200])
    assert estimator(lake).model.parameters == fitted

    assert [backtest(Step.of(lake, run)) for run in ("first", "second")] == [1, 0]
    assert (
        one(lake, "select median_error_pct from estimates.backtests where gap = 'scattered holes'")
        < 3
    )
    ingest(lake, write(tmp_path / "b.csv", gemm_csv(ms=MS, latency=scaled(2))))
    assert estimator(lake).key != path.stem
