"""Each op's reference, against loops in NumPy's float64 that share no code with it."""

import importlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from perflake.assets.read.publishers.aiconfigurator.kernels import _UNGATED_EXPERTS
from perflake.pipelines.collector import attention, routing
from perflake.pipelines.collector.job import Skip
from perflake.pipelines.collector.ops import moe, nccl
from perflake.pipelines.collector.problem import TOLERANCES
from perflake.warehouse.catalog.dtypes import DTYPES

MLA = {"mla_dtype": "bf16", "kv_cache_dtype": "bf16", "batch_size": 2, "num_heads": 3, "tp_size": 1}
GQA = {"attn_dtype": "bf16", "kv_cache_dtype": "bf16", "batch_size": 2, "num_heads": 6, "num_key_value_heads": 2, "head_dim": 8}  # fmt: skip
MOE = {"moe_dtype": "bf16", "num_tokens": 9, "hidden_size": 16, "inter_size": 24, "topk": 3, "num_experts": 8, "moe_tp_size": 1, "moe_ep_size": 1, "distribution": "balanced"}  # fmt: skip


def solved(op, shape):
    """The arguments of a call, and the reference's output for them."""
    torch.manual_seed(0)
    module = importlib.import_module(f"perflake.pipelines.collector.ops.{op}")
    problem = module.problem(shape, torch.device("cpu"), 2**30)
    arguments = (problem.draw(), *problem.turns[-1], *problem.weights())
    plain = [one.double().numpy() if torch.is_tensor(one) else one for one in arguments]
    return plain, problem.reference(*arguments).numpy()


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


def attended(query, keys, values, dim):
    shares = softmax(np.array([query @ key / dim**0.5 for key in keys]))
    return sum(share * value for share, value in zip(shares, values, strict=True))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_gemm():
    (x, weight), found = solved("gemm", {"gemm_dtype": "bf16", "m": 3, "n": 4, "k": 5})
    assert (x.shape, weight.shape) == ((3, 5), (4, 5))
    assert_close(found, [[sum(row * column) for column in weight] for row in x])


@pytest.mark.parametrize("most_scores", [2**25, 130, 1])
@pytest.mark.parametrize(
    ("op", "shape", "sizes"),
    [
        ("context_attention", GQA | {"isl": 7}, [(2, 6, 7, 8), (2, 2, 7, 8), (2, 2, 7, 8)]),
        ("generation_attention", GQA | {"isl": 1, "step": 9}, [(2, 6, 1, 8), (2, 2, 10, 8), (2, 2, 10, 8)]),
        ("generation_attention", GQA | {"isl": 1, "step": 9, "window_size": 4}, [(2, 6, 1, 8), (2, 2, 4, 8), (2, 2, 4, 8)]),
        ("context_mla", MLA | {"isl": 7, "step": 0}, [(2, 3, 7, 192), (2, 3, 7, 192), (2, 3, 7, 128)]),
        ("context_mla", MLA | {"isl": 2, "step": 0, "num_heads": None, "tp_size": 64}, [(2, 2, 2, 192), (2, 2, 2, 192), (2, 2, 2, 128)]),
    ],
)  # fmt: skip
def test_attention_with_keys_and_values(monkeypatch, most_scores, op, shape, sizes):
    monkeypatch.setattr(attention, "_MOST_SCORES", most_scores)
    (q, k, v), found = solved(op, shape)
    assert [q.shape, k.shape, v.shape] == sizes
    for batch, head, token in np.ndindex(q.shape[:3]):
        its = (batch, head * k.shape[1] // q.shape[1], slice(k.shape[2] - q.shape[2] + token + 1))
        expected = attended(q[batch, head, token], k[its], v[its], q.shape[3])
        assert_close(found[batch, head, token], expected)


def test_generation_mla():
    (q, cache), found = solved("generation_mla", MLA | {"isl": 1, "step": 9})
    assert (q.shape, cache.shape, found.shape) == ((2, 3, 576), (2, 10, 576), (2, 3, 512))
    for batch, head in np.ndindex(2, 3):
        expected = attended(q[batch, head], cache[batch], cache[batch, :, :512], 128 + 64)
        assert_close(found[batch, head], expected)


@pytest.mark.parametrize("distribution", ["balanced", "power_law_1.2"])
@pytest.mark.parametrize(("tp", "ep"), [(1, 1), (2, 4)])
def test_moe(distribution, tp, ep):
    shape = MOE | {"moe_tp_size": tp, "moe_ep_size": ep, "distribution": distribution}
    (x, logits, topk, gate_up, down), found = solved("moe", shape)
    assert (gate_up.shape, down.shape) == ((8 // ep, 48 // tp, 16), (8 // ep, 16, 24 // tp))
    for token, its_logits, row in zip(x, logits, found, strict=True):
        chosen, expected = np.argsort(its_logits)[-topk:], np.zeros(16)
        for expert, share in zip(chosen, softmax(its_logits[chosen]), strict=True):
            if expert < 8 // ep:
                gate, up = np.split(gate_up[expert] @ token, 2)
                expected += share * down[expert] @ (gate / (1 + np.exp(-gate)) * up)
        assert_close(row, expected)


@pytest.mark.parametrize("name", nccl.FUNCTIONS)
@pytest.mark.parametrize("dtype", ["bf16", "int8", "fp32"])
def test_collectives(monkeypatch, name, dtype):
    monkeypatch.setattr(nccl.dist, "is_initialized", lambda: True)
    sent, found = [], []
    for rank in range(3):
        monkeypatch.setattr(nccl.dist, "get_rank", lambda rank=rank: rank)
        shape = {"op_name": name, "nccl_dtype": dtype, "num_gpus": 3, "message_size": 30}
        [x], output = solved("nccl", shape)
        sent.append(x.tolist())
        found.append(output.tolist())
    assert len({*map(tuple, sent)}) == 3 and max(len(sent[0]), len(found[0])) == 30
    total = [a + b + c for a, b, c in zip(*sent, strict=True)]
    parts = [slice(0, 10), slice(10, 20), slice(20, 30)]
    expected = {
        "all_reduce": [total] * 3,
        "all_gather": [sent[0] + sent[1] + sent[2]] * 3,
        "reduce_scatter": [total[part] for part in parts],
        "alltoall": [sent[0][part] + sent[1][part] + sent[2][part] for part in parts],
    }
    assert found == expected[name]


def loads(distribution, tokens, experts, topk, ranks=1):
    logits = routing.logits(distribution, tokens, experts, topk, ranks)
    assert ((logits >= 2).sum(1) == topk).all()
    return logits.topk(topk).indices.flatten().bincount(minlength=experts)


@given(
    distribution=st.sampled_from(["balanced", "power_law_1.01", "power_law_1.2", "power_law_0.6"]),
    tokens=st.integers(1, 3000),
    own=st.integers(1, 40),
    ranks=st.sampled_from([1, 2, 8]),
    topk=st.integers(1, 22),
)
def test_each_token_has_topk_experts_and_the_busiest_rank_is_timed(
    distribution, tokens, own, ranks, topk
):
    torch.manual_seed(0)
    found = loads(distribution, tokens, own * ranks, min(topk, own * ranks), ranks)
    by_rank = found.view(ranks, own).sum(1)
    assert by_rank[0] == by_rank.max() > 0
    if distribution == "balanced":
        assert found.max() - found.min() <= 1 and by_rank.max() - by_rank.min() <= 1


def test_a_higher_exponent_leaves_the_typical_expert_fewer_tokens():
    """On [1, 3277], the densities x^-1.01 and x^-1.2 have medians of 0.13 and 0.06 of their means."""
    torch.manual_seed(0)
    for exponent, share in ((1.01, 0.135), (1.2, 0.064)):
        drawn = torch.cat([loads(f"power_law_{exponent}", 4096, 256, 8) for _ in range(20)])
        assert drawn.median() / drawn.double().mean() == pytest.approx(share, rel=0.2)


def test_routing_is_seeded():
    shape = MOE | {"distribution": "power_law_1.01"}
    assert (solved("moe", shape)[0][1] == solved("moe", shape)[0][1]).all()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"distribution": "uniform"}, "and not uniform"),
        ({"moe_ep_size": 3}, "must divide"),
        ({"inter_size": 1856, "topk": 6}, "without a gate"),
    ],
)
def test_experts_that_would_not_be_the_table_s_are_skipped(changes, reason):
    with pytest.raises(Skip, match=reason):
        solved("moe", MOE | changes)


def test_the_collector_knows_what_the_catalog_knows():
    assert {*TOLERANCES} == {dtype.name for dtype in DTYPES}
    assert moe.UNGATED == _UNGATED_EXPERTS
