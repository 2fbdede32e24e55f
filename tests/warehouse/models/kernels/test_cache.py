from dataclasses import replace

import polars as pl
import pytest

from perflake.warehouse.models.kernels import estimator
from perflake.warehouse.models.kernels.estimator import Estimator
from perflake.warehouse.snapshot import Snapshot
from support import configure, gemm_csv, ingest, write


@pytest.fixture
def opened(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    return lambda: Estimator.of(Snapshot.newest(lake), "gemm", "h200/vllm")


def test_a_changed_cost_model_or_recipe_is_fitted_anew(opened, lake):
    usual = opened()
    recipe, cost = usual.recipe, usual.recipe.op.cost
    changed = (
        replace(recipe, op=replace(recipe.op, cost=replace(cost, flops=3 * cost.flops))),
        replace(recipe, work=(*recipe.work, pl.col("m") ** 2)),
    )
    assert all(replace(usual, recipe=one).model for one in (recipe, recipe, *changed))
    assert len(list((lake.cache / "models").iterdir())) == 3


def test_the_key_follows_the_version_and_the_peaks_but_not_other_tables(
    opened, lake, tmp_path, monkeypatch
):
    first = opened().key
    ingest(lake, write(tmp_path / "b.csv", gemm_csv(device="H20")))
    assert opened().key == first
    with monkeypatch.context() as patched:
        patched.setattr(estimator, "code_version", lambda: "later")
        assert opened().key != first
    configure(lake, "[hardware.h200_sxm]\nbf16_tflops = 2000")
    ingest(lake, tmp_path / "a.csv")
    assert opened().key != first


def test_a_table_of_errors_has_a_key_and_no_model(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv(latency=lambda *_: 1e-7)), force=True)
    found = Estimator.of(Snapshot.newest(lake), "gemm", "h200/vllm")
    assert (found.timings.height, len(found.key), found.model) == (0, 16, None)
