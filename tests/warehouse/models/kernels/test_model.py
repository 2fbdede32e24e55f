import numpy as np
import polars as pl
import pytest

from perflake.warehouse.models.kernels import sparse
from perflake.warehouse.models.kernels.estimator import Estimator
from perflake.warehouse.models.kernels.model import Model
from perflake.warehouse.models.kernels.recipes import RECIPES
from perflake.warehouse.snapshot import Snapshot

# Textbook laws, written apart from the recipes: the KV cache read, the experts' multiplies, and
# the message sent. Each is in ms, on top of a launch of 5 µs.
LAWS = {
    "generation_attention": "4e-9 * batch_size * num_key_value_heads * head_dim * least(step, window_size)",
    "moe": "1e-10 * num_tokens * hidden_size * inter_size",
    "nccl": "2e-5 * message_size",
    "custom_allreduce": "2e-5 * message_size",
}


@pytest.mark.parametrize(
    ("op", "target", "most_error"),
    [("gemm", "h200/vllm", 0.044), ("context_attention", "h100/sglang", 0.028)],
)
def test_a_twentieth_of_a_real_table_gives_the_rest(reference, op, target, most_error):
    recipe, timings = (
        (found := Estimator.of(Snapshot.newest(reference), op, target)).recipe,
        found.timings,
    )
    known = sparse.in_order(recipe, timings, timings.height // 20)
    rest = timings.join(known, on=recipe.columns, how="anti").sample(3000, seed=0)
    found = Model.fit(recipe, known).predict(rest)
    errors = (found["latency_ms"] / rest["latency_ms"] - 1).abs()
    assert errors.mean() < most_error and errors.median() < 0.03
    assert 0.85 < rest["latency_ms"].is_between(found["low_ms"], found["high_ms"]).mean() < 0.97


@pytest.mark.parametrize("op", LAWS)
def test_each_op_learns_a_table_that_follows_a_textbook_law(op):
    recipe, random = RECIPES[op], np.random.default_rng(0)
    sizes = {name: 2 ** random.uniform(4, 12, 150) for name in recipe.sizes}
    sizes |= {name: 1 for name in ("isl", "topk", "moe_tp_size", "moe_ep_size") if name in sizes}
    labels = {name: 2 if name in ("num_gpus", "beam_width") else "bf16" for name in recipe.groups}
    table = pl.DataFrame(sizes | labels).cast(dict.fromkeys(sizes, pl.Int64))
    table = table.with_columns(latency_ms=0.005 + pl.sql_expr(LAWS[op]))
    found = Model.fit(recipe, table.head(120)).predict(table.tail(30))
    assert (found["latency_ms"] / table["latency_ms"].tail(30) - 1).abs().median() < 0.03
