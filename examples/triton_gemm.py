"""A provider file: a tiled GEMM in Triton. docs/providers.md explains it.

perflake sweep gemm --provider examples/triton_gemm.py --plan smoke --device cpu
"""

import torch
import triton
import triton.language as tl

TILE_N, TILE_K = 128, 64


@triton.jit
def _kernel(
    x: tl.tensor,
    weight: tl.tensor,
    output: tl.tensor,
    m: int,
    n: int,
    k: int,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    WIDEN: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * TILE_M + tl.arange(0, TILE_M)[:, None]
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)[None, :]
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, k, TILE_K):
        inner = start + tl.arange(0, TILE_K)
        a = tl.load(x + rows * k + inner[None, :], mask=rows < m, other=0.0)
        b = tl.load(weight + inner[:, None].to(tl.int64) * n + columns, mask=columns < n, other=0.0)
        if WIDEN:
            a, b = a.to(tl.float32), b.to(tl.float32)
        total = tl.dot(a, b, total)
    tl.store(output + rows * n + columns, total, mask=(rows < m) & (columns < n))


def prepare_gemm(weight: torch.Tensor) -> torch.Tensor:
    """This is not timed. It lays the weight out as [k, n]."""
    if weight.shape[1] % TILE_K:
        raise NotImplementedError(f"k must be a multiple of {TILE_K}.")
    return weight.T.contiguous()


def gemm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    (m, k), n = x.shape, weight.shape[1]
    output, tile_m = x.new_empty(m, n), 16 if m <= 16 else 128
    tiles = (triton.cdiv(m, tile_m), triton.cdiv(n, TILE_N))
    # Triton's interpreter, which runs this on a CPU, cannot multiply in bf16.
    _kernel[tiles](x, weight, output, m, n, k, tile_m, TILE_N, TILE_K, WIDEN=not x.is_cuda)
    return output
