"""moe(x [tokens, hidden], logits [tokens, num_experts], topk, gate_up, down) -> [tokens, hidden]

A token goes to the `topk` experts with its highest logits, weighted by a softmax over those. This
GPU has the first e = num_experts / moe_ep_size, and i = inter_size / moe_tp_size features of each:
`gate_up` is [e, 2 i, hidden] with the gate first, and `down` is [e, hidden, i]. Other GPUs' experts
add nothing to its output.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import memory, routing
from ..job import Shape, Skip
from ..problem import CHECK_BYTES, Precision, Problem

# A skewed routing is random, so calls take turns on several. They fill one CUDA graph.
ROUTINGS = 6
# At these (inter_size, topk), a row of NVIDIA's means Nemotron 3's experts, which have no gate.
UNGATED = ((1856, 6), (2688, 22), (5120, 22))


def problem(shape: Shape, device: torch.device, free_bytes: float) -> Problem:
    tokens, hidden, topk = shape["num_tokens"], shape["hidden_size"], shape["topk"]
    experts, ranks, distribution = shape["num_experts"], shape["moe_ep_size"], shape["distribution"]
    precision = Precision.of(shape["moe_dtype"])
    if experts % ranks or shape["inter_size"] % shape["moe_tp_size"]:
        raise Skip("moe_ep_size must divide num_experts, and moe_tp_size inter_size.")
    if (shape["inter_size"], topk) in UNGATED:
        raise Skip("These are the sizes of experts without a gate, and the collector's have one.")
    own, inner = experts // ranks, shape["inter_size"] // shape["moe_tp_size"]
    # One expert is held in float32 too. A kernel may keep each of a token's choices apart.
    weight_bytes = 3 * hidden * inner * (own * precision.floats.itemsize + 4)
    token_bytes = (
        CHECK_BYTES * hidden + 8 * topk * (hidden + inner) + 4 * ROUTINGS * (hidden + experts)
    )
    memory.require(weight_bytes + tokens * token_bytes, free_bytes)

    def normal(*sizes: int) -> Tensor:
        return torch.randn(sizes, dtype=precision.floats, device=device)

    def weights() -> tuple[Tensor, Tensor]:
        gate_up, down = normal(own, 2 * inner, hidden), normal(own, hidden, inner)
        return gate_up.mul_(hidden**-0.5), down.mul_(inner**-0.5)

    turns = [
        (routing.logits(distribution, tokens, experts, topk, ranks).to(device), topk)
        for _ in range(1 if distribution == "balanced" else ROUTINGS)
    ]
    return Problem(
        "moe" + precision.suffix,
        precision.tolerance,
        lambda: normal(tokens, hidden),
        reference,
        weights,
        turns=turns,
    )


def reference(x: Tensor, logits: Tensor, topk: int, gate_up: Tensor, down: Tensor) -> Tensor:
    highest, chosen = logits.topk(topk)
    shares, output = highest.softmax(-1), torch.zeros_like(x, dtype=torch.float32)
    for expert in sorted({*chosen[chosen < len(down)].tolist()}):
        rows, places = (chosen == expert).nonzero(as_tuple=True)
        gate, up = (x[rows].float() @ gate_up[expert].float().T).chunk(2, -1)
        output[rows] += (F.silu(gate) * up) @ down[expert].float().T * shares[rows, places, None]
    return output
