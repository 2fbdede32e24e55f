"""What the estimator is told about each op: which columns are sizes, and what makes it slow."""

from dataclasses import dataclass

import polars as pl

from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.ops import OPS

_TILE = 128
_MULTIPROCESSORS = 132  # An H100 has this many. On another device the hint is less useful.
_NO_WINDOW = 2**20


@dataclass(frozen=True)
class Recipe:
    op: Op
    groups: tuple[str, ...]
    """Columns whose value must have been measured, such as the dtypes."""
    sizes: dict[str, pl.Expr]
    """Columns that can be interpolated, each as a positive number."""
    work: tuple[pl.Expr, ...]
    """Amounts that each take time. The first two overlap, as arithmetic and traffic do."""
    hints: tuple[pl.Expr, ...] = ()
    """Products of sizes along which efficiency changes smoothly."""
    steps: tuple[pl.Expr, ...] = ()
    """More of them for the trees alone, and how full the last tile and wave are."""

    @property
    def columns(self) -> list[str]:
        return [*self.groups, *self.sizes]


def _of(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64)


def _sizes(*names: str) -> dict[str, pl.Expr]:
    special = {
        "step": _of("step") + 1,
        "window_size": pl.when(_of("window_size") > 0)
        .then(_of("window_size"))
        .otherwise(_NO_WINDOW),
    }
    return {name: special.get(name, _of(name).clip(lower_bound=1)) for name in names}


def _filled(amount: pl.Expr, unit: int) -> pl.Expr:
    return amount / unit / (amount / unit).ceil()


def _cost(name: str) -> tuple[pl.Expr, pl.Expr]:
    cost = OPS[name].cost
    assert cost and cost.flops is not None
    return cost.flops, cost.bytes


def _gemm() -> Recipe:
    m, n, k = (sizes := _sizes("m", "n", "k")).values()
    tiles = (m / _TILE).ceil() * (n / _TILE).ceil()
    fills = (_filled(tiles, _MULTIPROCESSORS), _filled(m, 64), _filled(m, _TILE), _filled(n, 256))
    work = (m * n * k, n * k, m * k, m * n)
    return Recipe(
        OPS["gemm"],
        ("gemm_dtype",),
        sizes,
        work,
        (tiles, n * k),
        (*fills, m * n, m * k, _filled(m, 8)),
    )


def _attention(name: str) -> Recipe:
    sizes = _sizes(
        "batch_size", "isl", "num_heads", "num_key_value_heads", "head_dim", "step", "window_size"
    )
    batch, new, heads, kv_heads, dim, step, window = sizes.values()
    (flops, traffic), keys = _cost(name), (new + step - 1).clip(upper_bound=window)
    if name == "context_attention":
        tiles = batch * heads * (new / _TILE).ceil()
        work = (flops, batch * heads * new * dim, batch * kv_heads * keys * dim, tiles)
    else:
        tiles, work = batch * kv_heads, (flops, traffic, batch * heads * dim, keys)
    hints = (tiles, batch * heads, heads / kv_heads, batch * kv_heads * keys)
    steps = (_filled(tiles, _MULTIPROCESSORS), batch * keys, batch * kv_heads)
    return Recipe(
        OPS[name], ("attn_dtype", "kv_cache_dtype", "beam_width"), sizes, work, hints, steps
    )


def _moe() -> Recipe:
    sizes = _sizes(
        "num_tokens",
        "hidden_size",
        "inter_size",
        "topk",
        "num_experts",
        "moe_tp_size",
        "moe_ep_size",
    )
    tokens, hidden, inter, topk, experts, tp, ep = sizes.values()
    expert, routed = hidden * inter / tp, tokens * topk / ep
    touched = experts / ep * (1 - (1 - (topk / experts).clip(upper_bound=1)) ** tokens)
    work = (routed * expert, touched * expert, routed * hidden, tokens * hidden)
    hints = (tokens * topk / experts, expert, experts / ep)
    return Recipe(
        OPS["moe"], ("moe_dtype", "distribution"), sizes, work, hints, (inter / tp, routed, touched)
    )


def _collective(name: str) -> Recipe:
    """Another number of GPUs may cross another kind of link, so it is never interpolated."""
    op, sizes = OPS[name], _sizes("message_size")
    kind = () if name == "custom_allreduce" else ("op_name",)
    message = sizes["message_size"]
    return Recipe(op, (*kind, *op.dtype_columns, "num_gpus"), sizes, (message, message.sqrt()))


RECIPES = {
    recipe.op.name: recipe
    for recipe in (
        _gemm(),
        *map(_attention, ("context_attention", "generation_attention")),
        _moe(),
        *map(_collective, ("nccl", "oneccl", "custom_allreduce")),
    )
}
