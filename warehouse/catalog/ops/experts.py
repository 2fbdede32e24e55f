"""The routed experts of mixture-of-experts layers."""

from perflake.warehouse.catalog import costs
from perflake.warehouse.catalog.kernel_columns import POWER_COLUMNS
from perflake.warehouse.catalog.op import Op

ROUTING_SHAPE = ("moe_dtype", "num_tokens", "hidden_size", "topk", "num_experts", "moe_ep_size")
_MOE = (*ROUTING_SHAPE, "inter_size", "moe_tp_size", "distribution")
_LAYER = ("hidden_size", "inter_size", "topk", "num_experts")
_SPLIT = ("moe_tp_size", "moe_ep_size")

FAMILY = (
    Op(
        "moe",
        "The routed experts of a mixture-of-experts layer, on one GPU.",
        _MOE,
        axis="num_tokens",
        optional=POWER_COLUMNS,
        cost=costs.MOE,
        grid={
            "moe_dtype": ("bf16",),
            # Those of Qwen3-30B-A3B, Qwen3-235B-A22B and DeepSeek V3.
            _LAYER: ((2048, 768, 8, 128), (4096, 1536, 8, 128), (7168, 2048, 8, 256)),
            _SPLIT: ((1, 1), (4, 1), (1, 8)),
            "distribution": ("balanced", "power_law_1.01"),
            "num_tokens": (1, 4, 16, 64, 256, 1024, 4096, 8192),
        },
        smoke={
            "moe_dtype": ("bf16",),
            _LAYER: ((256, 128, 2, 8),),
            (*_SPLIT, "distribution"): ((1, 1, "balanced"), (1, 2, "power_law_1.01")),
            "num_tokens": (1, 8, 64),
        },
    ),
    *(
        Op(
            f"wideep_{phase}_moe",
            f"Routed experts under wide expert parallelism, {phase} phase.",
            _MOE,
            axis="num_tokens",
            op_names=(f"moe_{phase}",),
        )
        for phase in ("context", "generation")
    ),
    Op(
        "wideep_moe",
        "Routed experts under wide expert parallelism, with or without load balancing.",
        (*_MOE, "moe_kernel", "dp_num_tokens", "rank0_num_tokens", "num_slots", "simulation_mode"),
        axis="num_tokens",
        op_names=("wideep_moe_eplb",),
        tied_to_axis=("dp_num_tokens", "rank0_num_tokens"),
    ),
    Op(
        "dsv4_megamoe_module",
        "DeepSeek V4's fused dispatch, experts and combine.",
        (
            *_MOE,
            "phase",
            "kernel_dtype",
            "global_num_tokens",
            "num_fused_shared_experts",
            "source_policy",
            "pre_dispatch",
            "buffer_policy",
            "routed_scaling_factor",
            "num_max_tokens_per_rank",
            "effective_num_max_tokens_per_rank",
            "used_cuda_graph",
            "includes_routed_scale",
            "includes_gate_topk",
            "includes_buffer_init",
        ),
    ),
)
