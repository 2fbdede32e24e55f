"""PyTorch's own kernels."""

from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend

from .. import memory
from ..attention import MLA_LATENT, MLA_QUERY

VERSION = torch.__version__

_FP8 = torch.float8_e4m3fn
_FP8_MAX = 448.0
_BLOCK = 128
_KERNELS = {
    "gemm": "torch.nn.functional.linear",
    "gemm_fp8": "torch._scaled_mm",
    "gemm_fp8_block": "torch._scaled_mm",
    "generation_mla": "torch.bmm",
    "moe": "torch.nn.functional.grouped_mm",
}

Quantised = tuple[Tensor, Tensor]
"""Values in fp8, and the float32 scale of each block."""


def kernel_source(function: str, x: Tensor, *others: Tensor) -> str:
    if function in _KERNELS:
        return _KERNELS[function]
    if globals()[function] is _attention:
        return f"sdpa_{_backend(x, *others).name.lower()}"
    return "NCCL" if x.is_cuda else "gloo"


# Matrix multiplies


def gemm(x: Tensor, weight: Tensor) -> Tensor:
    return F.linear(x, weight)


def _require_multiples(weight: Tensor, of: int) -> None:
    if any(size % of for size in weight.shape[-2:]):
        raise NotImplementedError(f"torch needs the weights' sizes to be multiples of {of}.")


def _quantised(x: Tensor, dims: tuple[int, ...]) -> Quantised:
    largest = torch.linalg.vector_norm(x, float("inf"), dims, keepdim=True)
    scale = (largest / _FP8_MAX).clamp_(min=1e-12)
    return (x / scale).to(_FP8), scale.float()


def prepare_gemm_fp8(weight: Tensor) -> Quantised:
    _require_multiples(weight, 16)
    return _quantised(weight, (0, 1))


def gemm_fp8(x: Tensor, weight: Quantised) -> Tensor:
    packed, weight_scale = weight
    activations, scale = _quantised(x, (0, 1))  # timed, as in the reference tables
    return torch._scaled_mm(
        activations, packed.T, scale.reshape(()), weight_scale.reshape(()), out_dtype=x.dtype
    )


def prepare_gemm_fp8_block(weight: Tensor) -> Quantised:
    """DeepSeek's recipe: a scale per 1x128 of the activations and per 128x128 of the weights."""
    _require_multiples(weight, _BLOCK)
    if not weight.is_cuda:
        raise NotImplementedError("Block-scaled fp8 needs a GPU.")
    n, k = weight.shape
    blocks = k // _BLOCK
    packed, scales = _quantised(weight.view(n // _BLOCK, _BLOCK, blocks, _BLOCK), (1, 3))
    # cuBLAS wants each row of the weights' scales to start at a multiple of 4.
    return packed.view(n, k), F.pad(scales.view(-1, blocks), (0, -blocks % 4)).T


def gemm_fp8_block(x: Tensor, weight: Quantised) -> Tensor:
    (m, k), (packed, weight_scale) = x.shape, weight
    blocks = k // _BLOCK
    padded = F.pad(x, (0, 0, 0, -m % 4)) if m % 4 else x  # cuBLAS wants this too, and servers do it
    activations, scale = _quantised(padded.view(-1, blocks, _BLOCK), (2,))
    scale = scale.view(-1, blocks).T.clone(memory_format=torch.contiguous_format).T
    output = F.scaled_mm(
        activations.view(-1, k),
        packed.T,
        scale,
        F.ScalingType.BlockWise1x128,
        weight_scale,
        F.ScalingType.BlockWise128x128,
        output_dtype=x.dtype,
    )
    return output.narrow(0, 0, m)


# Attention


def _options(q: Tensor, k: Tensor) -> dict[str, Any]:
    """torch aligns its causal mask to the first key, so one new token must go without."""
    return {"is_causal": q.shape[2] > 1, "enable_gqa": q.shape[1] != k.shape[1]}


def _backend(q: Tensor, k: Tensor, v: Tensor) -> SDPBackend:
    backend = SDPBackend(torch._fused_sdp_choice(q, k, v, **_options(q, k)))
    if backend == SDPBackend.MATH:  # It holds every score, in float32.
        batch, heads, new, dim = q.shape
        memory.require(12 * batch * heads * k.shape[2] * (new + dim), memory.free_bytes(q.device))
    return backend


def _attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, **_options(q, k))


context_attention = generation_attention = context_mla = _attention


def generation_mla(q: Tensor, cache: Tensor) -> Tensor:
    """No fused kernel of torch's splits a long cache of 576 features among multiprocessors."""
    scores = torch.bmm(q * MLA_QUERY**-0.5, cache.mT)
    return torch.bmm(scores.softmax(-1), cache.narrow(2, 0, MLA_LATENT))


# Experts


def prepare_moe(gate_up: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
    _require_multiples(down, 8)
    # Elsewhere torch loops over the experts on the host, which no CUDA graph can hold.
    if down.is_cuda and (
        down.dtype != torch.bfloat16 or torch.cuda.get_device_capability()[0] not in (9, 10)
    ):
        raise NotImplementedError(
            "torch's grouped GEMM needs bf16, and a GPU like an H100 or B200."
        )
    return gate_up.mT, down.mT


def moe(x: Tensor, logits: Tensor, topk: int, gate_up: Tensor, down: Tensor) -> Tensor:
    """Each choice of each token is a row. Sorted by expert, those of other GPUs come last."""
    highest, chosen = logits.topk(topk)
    experts, order = chosen.flatten().sort()
    ends = torch.searchsorted(experts, torch.arange(1, len(down) + 1, device=x.device)).int()
    gate, up = F.grouped_mm(x.index_select(0, order // topk), gate_up, offs=ends).chunk(2, -1)
    rows = F.grouped_mm(F.silu(gate) * up, down, offs=ends)
    rows = rows.index_select(0, order.argsort()).view(len(x), topk, -1)
    if len(down) < logits.shape[1]:  # Nothing was written to their rows.
        rows.masked_fill_((chosen >= len(down)).unsqueeze(2), 0)
    return torch.bmm(highest.softmax(-1).to(x.dtype).unsqueeze(1), rows).squeeze(1)


# Collectives


def all_reduce(x: Tensor) -> Tensor:
    dist.all_reduce(x)
    return x


def all_gather(x: Tensor) -> Tensor:
    dist.all_gather_into_tensor(output := x.new_empty(len(x) * dist.get_world_size()), x)
    return output


def reduce_scatter(x: Tensor) -> Tensor:
    dist.reduce_scatter_tensor(output := x.new_empty(len(x) // dist.get_world_size()), x)
    return output


def alltoall(x: Tensor) -> Tensor:
    dist.all_to_all_single(output := torch.empty_like(x), x)
    return output
