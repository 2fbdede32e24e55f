"""PyTorch's own kernels: linear, _scaled_mm and scaled_dot_product_attention."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..case import Case, Skip, relative_error, require_memory
from ..job import Shape

# As in the reference tables: replaying one weight would keep it in the cache.
WEIGHT_COPIES = 6

_FLOATS = {"bf16": torch.bfloat16, "fp16": torch.float16}
_FP8 = torch.float8_e4m3fn
_FP8_MAX = 448.0
_BLOCK = 128
# Rounding alone gives about 0.003 in bf16 and 0.04 in fp8. A wrong kernel gives about 1.
_TOLERANCE = {"bf16": 0.03, "fp16": 0.01, "fp8": 0.15, "fp8_block": 0.15}
_CHECKED_ROWS = 64


def version() -> str:
    return str(torch.__version__)


def case(op: str, shape: Shape, device: torch.device, free_bytes: float) -> Case:
    if op == "gemm":
        return _gemm(shape["gemm_dtype"], shape["m"], shape["n"], shape["k"], device, free_bytes)
    return _attention(shape, device, free_bytes)


def _spread(size: int, device: torch.device) -> Tensor:
    """A few indices, from the last one down."""
    return torch.arange(size - 1, -1, -max(1, size // _CHECKED_ROWS), device=device)


def _gemm(dtype: str, m: int, n: int, k: int, device: torch.device, free_bytes: float) -> Case:
    if dtype not in _TOLERANCE:
        raise Skip(f"The torch provider has no {dtype} GEMM.")
    if m == 0:
        raise Skip("With m = 0 there is nothing to time.")
    multiple = {"fp8": 16, "fp8_block": _BLOCK}.get(dtype, 1)
    if n % multiple or k % multiple:
        raise Skip(f"{dtype} needs n and k to be multiples of {multiple}.")
    if dtype == "fp8_block" and device.type != "cuda":
        raise Skip("Block-scaled fp8 needs a GPU.")
    # Besides the copies: one weight and the input while they are quantised, and two outputs.
    weight_bytes, other_bytes = n * k * (2 if dtype in _FLOATS else 1), 6 * (n + m) * k + 4 * m * n
    require_memory(other_bytes + weight_bytes, free_bytes)
    copies = min(WEIGHT_COPIES, int((free_bytes - other_bytes) // weight_bytes))

    floats = _FLOATS.get(dtype, torch.bfloat16)
    x = torch.randn(m, k, dtype=floats, device=device)
    prepare = {"fp8": _fp8_per_tensor, "fp8_block": _fp8_by_block}.get(dtype, _linear)
    calls = []
    for _ in range(copies):  # scaled so that the output's mean square is 1
        weight = torch.randn(n, k, dtype=floats, device=device).mul_(k**-0.5)
        calls.append(partial(prepare(weight), x))
    rows, columns = _spread(m, device), _spread(n, device)
    reference = x.index_select(0, rows).double() @ weight.index_select(0, columns).double().T

    def error(output: Tensor) -> float:
        return relative_error(output.index_select(0, rows).index_select(1, columns), reference, 1.0)

    name = "torch.nn.functional.linear" if dtype in _FLOATS else "torch._scaled_mm"
    return Case(name, calls, error, _TOLERANCE[dtype])


def _linear(weight: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda x: F.linear(x, weight)


def _quantised(x: Tensor, dims: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """`x` in fp8, and the float32 scale of each block over `dims`."""
    largest = torch.linalg.vector_norm(x, float("inf"), dims, keepdim=True)
    scale = (largest / _FP8_MAX).clamp_(min=1e-12)
    return (x / scale).to(_FP8), scale.float()


def _fp8_per_tensor(weight: Tensor) -> Callable[[Tensor], Tensor]:
    packed, weight_scale = _quantised(weight, (0, 1))

    def call(x: Tensor) -> Tensor:
        activations, scale = _quantised(x, (0, 1))  # timed, as in the reference tables
        return torch._scaled_mm(
            activations, packed.T, scale.reshape(()), weight_scale.reshape(()), out_dtype=x.dtype
        )

    return call


def _fp8_by_block(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """DeepSeek's recipe: a scale per 1x128 of the activations and per 128x128 of the weights."""
    n, k = weight.shape
    blocks = k // _BLOCK
    packed, scales = _quantised(weight.view(n // _BLOCK, _BLOCK, blocks, _BLOCK), (1, 3))
    packed = packed.view(n, k)
    # cuBLAS wants each row of the weights' scales to start at a multiple of 4.
    weight_scale = F.pad(scales.view(-1, blocks), (0, -blocks % 4)).T

    def call(x: Tensor) -> Tensor:
        m = x.shape[0]
        padded = F.pad(x, (0, 0, 0, -m % 4)) if m % 4 else x  # and m to be one, as servers pad it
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

    return call


def _attention(shape: Shape, device: torch.device, free_bytes: float) -> Case:
    """Causal attention of `isl` new tokens, over themselves and `step` cached ones."""
    dtype, batch, new, dim = (shape[c] for c in ("attn_dtype", "batch_size", "isl", "head_dim"))
    heads, kv_heads = shape["num_heads"], shape["num_key_value_heads"]
    keys, window = new + shape.get("step", 0), shape.get("window_size", 0)
    if dtype not in _FLOATS or shape["kv_cache_dtype"] != dtype:
        raise Skip("The torch provider's attention needs bf16 or fp16, and the same KV dtype.")
    if heads % kv_heads or shape.get("beam_width", 1) != 1:
        raise Skip("The KV heads must divide the heads, and there can be only one beam.")
    if new > 1 and (keys > new or 0 < window < keys):
        raise Skip("The torch provider's prefill has no cached prefix and no sliding window.")
    keys = min(keys, window or keys)  # one new token sees only the window
    tensors = 2 * batch * dim * (3 * new * heads + 2 * keys * kv_heads)
    require_memory(tensors, free_bytes)

    q, k, v = (
        torch.randn(batch, count, tokens, dim, dtype=_FLOATS[dtype], device=device)
        for count, tokens in ((heads, new), (kv_heads, keys), (kv_heads, keys))
    )
    # torch aligns its causal mask to the first key, so one new token must go without.
    causal, grouped = new > 1, heads != kv_heads
    backend = SDPBackend(torch._fused_sdp_choice(q, k, v, is_causal=causal, enable_gqa=grouped))
    if backend == SDPBackend.MATH:  # which holds every score, in float32
        require_memory(tensors + 12 * batch * heads * keys * (new + dim), free_bytes)

    def error(output: Tensor) -> float:
        rows, head = _spread(new, device), heads // 2
        its_k, its_v = (t[-1, head // (heads // kv_heads)].double() for t in (k, v))
        scores = q[-1, head, rows].double() @ its_k.T * dim**-0.5
        is_later = torch.arange(keys, device=device) > (rows + keys - new)[:, None]
        return relative_error(
            output[-1, head, rows], scores.masked_fill(is_later, -torch.inf).softmax(-1) @ its_v
        )

    call = partial(F.scaled_dot_product_attention, q, k, v, is_causal=causal, enable_gqa=grouped)
    # Pinned to torch's own choice, so that the name that is recorded is the kernel that ran.
    pinned = partial(sdpa_kernel, backend)
    return Case(f"sdpa_{backend.name.lower()}", [call], error, _TOLERANCE[dtype], pinned)
