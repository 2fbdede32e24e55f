"""The kinds of kernel table. One declaration here gives a kind its reader, schema and relation."""

from collections.abc import Iterable

from perflake.warehouse.catalog import costs
from perflake.warehouse.catalog.kernel_columns import KERNEL_COLUMNS
from perflake.warehouse.catalog.op import Op

_POWER = ("power", "power_limit")
_ATTENTION = (
    *("attn_dtype", "kv_cache_dtype", "batch_size", "isl"),
    *("num_heads", "num_key_value_heads", "head_dim"),
)
_MLA = ("mla_dtype", "kv_cache_dtype", "num_heads", "batch_size", "isl", "tp_size", "step")
_OF_MODEL = ("model", "architecture", "gemm_type")
_MODULE = (*_OF_MODEL, *_MLA)
_COMPRESSED = (*_MODULE, "compress_ratio")
_ROUTING = ("moe_dtype", "num_tokens", "hidden_size", "topk", "num_experts", "moe_ep_size")
_MOE = (*_ROUTING, "inter_size", "moe_tp_size", "distribution")
_RECURRENT = ("model_name", "phase", "batch_size", "seq_len", "num_tokens", "d_model", "d_conv")
_DELTA_RULE = (*_RECURRENT, "num_k_heads", "head_k_dim", "num_v_heads", "head_v_dim")
_DEEPEP = ("node_num", "hidden_size", "num_token", "num_topk", "num_experts")
_MLP = ("quant_type", "num_token", "hidden_size", "intermediate_size", "avg_ms")
_MESSAGE = ("num_gpus", "message_size")
_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
_ALLTOALL = (
    *("alltoall_prepare", "alltoall_dispatch"),
    *("alltoall_combine", "alltoall_combine_low_precision"),
)
_DEEPEP_TIMES = (
    *("dispatch_transmit_us", "dispatch_notify_us"),
    *("combine_transmit_us", "combine_notify_us"),
)

_HEADS: dict[str, tuple[int | str, ...]] = {
    "attn_dtype": ("bf16",),
    "kv_cache_dtype": ("bf16",),
    "num_heads": (8, 32, 64),
    "num_key_value_heads": (1, 8),
    "head_dim": (128,),
}

DENSE = (
    Op(
        "gemm",
        "Matrix multiplies of linear layers. Quantised times include quantising the activations.",
        ("gemm_dtype", "m", "n", "k"),
        axis="m",
        cost=costs.GEMM,
        op_names=("gemm_torch",),
        grid={
            "gemm_dtype": ("bf16", "fp16", "fp8", "fp8_block"),
            "n": (1024, 4096, 8192, 16384),
            "k": (1024, 4096, 8192),
            "m": (1, 4, 16, 64, 256, 1024, 4096, 8192),
        },
    ),
    Op(
        "computescale",
        "What finding a dynamic scale adds to quantising a matrix: a difference of two timings.",
        ("quant_dtype", "m", "k"),
        op_names=("compute_scale",),
        may_be_zero=True,
    ),
    Op("scale_matrix", "Quantising a matrix with a known scale.", ("quant_dtype", "m", "k"), "m"),
    Op(
        "mhc_module",
        "The mixing of hyper-connections before and after a layer.",
        ("architecture", "num_tokens", "num_sites", "hc_mult", "hidden_size", "sinkhorn_iters"),
        axis="num_tokens",
        optional=("model",),
        op_names=("pre", "post"),
    ),
    *(
        Op(
            f"wideep_{phase}_mlp",
            f"The shared-expert MLP under wide expert parallelism, {phase} phase.",
            _MLP,
            axis="num_token",
            latency_from={"avg_ms": "ms"},
        )
        for phase in ("context", "generation")
    ),
)

ATTENTION = (
    Op(
        "context_attention",
        "Causal attention over a prompt (prefill).",
        _ATTENTION,
        axis="isl",
        optional=("step", "beam_width", "window_size", *_POWER),
        cost=costs.CAUSAL_ATTENTION,
        grid=_HEADS | {"batch_size": (1, 4, 8), "isl": (16, 64, 256, 1024, 4096, 16384)},
    ),
    Op(
        "generation_attention",
        "Attention of new tokens over the KV cache (decode).",
        (*_ATTENTION, "step"),
        axis="step",
        optional=("beam_width", "window_size", *_POWER),
        cost=costs.CAUSAL_ATTENTION,
        grid=_HEADS
        | {"isl": (1,), "batch_size": (1, 8, 64), "step": (127, 511, 2047, 8191, 32767)},
    ),
    Op(
        "encoder_attention",
        "Attention without a mask, as in vision encoders.",
        ("attn_dtype", "batch_size", "isl", "num_heads", "head_dim"),
        axis="isl",
        cost=costs.ENCODER_ATTENTION,
    ),
    Op(
        "context_mla",
        "Multi-head latent attention over a prompt.",
        tuple(name for name in _MLA if name != "num_heads"),
        axis="isl",
        optional=("num_heads",),
        cost=costs.CONTEXT_MLA,
        op_names=("mla_context",),
    ),
    Op(
        "generation_mla",
        "Multi-head latent attention over the KV cache.",
        tuple(name for name in _MLA if name != "num_heads"),
        axis="step",
        optional=("num_heads",),
        cost=costs.GENERATION_MLA,
        op_names=("mla_generation",),
    ),
    Op(
        "mla_bmm",
        "The batched multiplies before and after latent attention in decode.",
        ("bmm_dtype", "num_tokens", "num_heads"),
        axis="num_tokens",
        cost=costs.MLA_BMM,
        op_names=("mla_gen_pre", "mla_gen_post"),
    ),
)


def _both_phases(prefix: str, what: str, shape: tuple[str, ...]) -> tuple[Op, ...]:
    return tuple(
        Op(
            f"{prefix}_{phase}_module",
            f"The whole {what} block with its projections, {phase} phase.",
            shape,
            axis,
            op_names=(f"{prefix}_{phase}_module_skip_indexer",),
        )
        for phase, axis in (("context", "isl"), ("generation", "step"))
    )


MODULES = (
    *_both_phases("mla", "multi-head latent attention", _MODULE),
    *_both_phases("dsa", "DeepSeek sparse attention", _MODULE),
    *_both_phases("msa", "MiniMax sparse attention", _MODULE),
    *_both_phases("dsv4_csa", "DeepSeek V4 compressed sparse attention", _COMPRESSED),
    *_both_phases("dsv4_hca", "DeepSeek V4 heavily compressed attention", _COMPRESSED),
    *(
        Op(name, description, _COMPRESSED, axis="isl", optional=optional)
        for name, description, optional in (
            ("dsv4_hca_attn_module", "DeepSeek V4's HCA kernel alone.", ("local_num_heads",)),
            ("dsv4_paged_mqa_logits_module", "DeepSeek V4's indexer scores.", ("local_num_heads",)),
            ("glm5_dsa_attn_module", "GLM-5's sparse attention kernel alone.", ()),
            ("glm5_mqa_logits_module", "GLM-5's indexer scores.", ()),
        )
    ),
    Op("dsv4_csa_topk_calib", "DeepSeek V4's top-k selection.", (*_COMPRESSED, "score_mode")),
    Op("glm5_topk_module", "GLM-5's top-k selection.", (*_COMPRESSED, "score_mode")),
    *(
        Op(
            f"wideep_{phase}_mla",
            f"The latent attention block under wide expert parallelism, {phase} phase.",
            _MLA,
            axis="batch_size",
            optional=_OF_MODEL,
            op_names=(f"mla_{phase}",),
        )
        for phase in ("context", "generation")
    ),
    *(
        Op(
            name,
            description,
            shape,
            axis="batch_size",
            tied_to_axis=("num_tokens",),
            kernels_are_stages=True,
        )
        for name, description, shape in (
            ("gdn", "Gated DeltaNet linear attention.", _DELTA_RULE),
            ("kda", "Kimi delta attention.", _DELTA_RULE),
            (
                "mamba2",
                "The Mamba-2 state-space layer.",
                (*_RECURRENT, "d_state", "nheads", "head_dim", "n_groups", "chunk_size"),
            ),
        )
    ),
)

EXPERTS = (
    Op(
        "moe",
        "The routed experts of a mixture-of-experts layer, on one GPU.",
        _MOE,
        axis="num_tokens",
        optional=_POWER,
        cost=costs.MOE,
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
            *(*_MOE, "phase", "kernel_dtype", "global_num_tokens", "num_fused_shared_experts"),
            *("source_policy", "pre_dispatch", "buffer_policy", "routed_scaling_factor"),
            *("num_max_tokens_per_rank", "effective_num_max_tokens_per_rank", "used_cuda_graph"),
            *("includes_routed_scale", "includes_gate_topk", "includes_buffer_init"),
        ),
    ),
)

COMMUNICATION = (
    *(
        Op(
            name,
            f"Collectives of {library}.",
            ("nccl_dtype", *_MESSAGE),
            axis="message_size",
            cost=costs.collective("nccl_dtype"),
            op_names=op_names,
        )
        for name, library, op_names in (("nccl", "NCCL", _COLLECTIVES), ("oneccl", "oneCCL", ()))
    ),
    Op(
        "custom_allreduce",
        "A framework's own all-reduce. kernel_source tells graph launches from eager ones.",
        ("allreduce_dtype", *_MESSAGE),
        axis="message_size",
        optional=("backend", "implementation"),
        cost=costs.collective("allreduce_dtype"),
        op_names=("all_reduce",),
    ),
    *(
        Op(name, description, (*_ROUTING, "distribution"), "num_tokens", op_names=op_names)
        for name, description, op_names in (
            ("trtllm_alltoall", "TensorRT-LLM's exchange of tokens between experts.", _ALLTOALL),
            ("wideep_alltoall", "trtllm_alltoall as aiconfigurator 0.7 named it.", ()),
        )
    ),
    Op(
        "moe_a2a",
        "Dispatch or combine between experts. The source's latency is in microseconds.",
        (
            *("comm_backend", "phase", "comm_dtype", "ep_size", "node_num", "hidden_size"),
            *("topk", "num_experts", "num_tokens", "sms", "transmit_us", "notify_us"),
        ),
        axis="num_tokens",
        latency_from={"latency": "us"},
    ),
    Op(
        "wideep_deepep_normal",
        "DeepEP in its high-throughput mode. latency_ms is dispatch plus combine.",
        (*_DEEPEP, "dispatch_sms", "combine_sms", *_DEEPEP_TIMES),
        axis="num_token",
        op_names=("normal",),
        latency_from=dict.fromkeys(_DEEPEP_TIMES, "us"),
    ),
    Op(
        "wideep_deepep_ll",
        "DeepEP in its low-latency mode. latency_ms is dispatch plus combine.",
        (
            *(*_DEEPEP, "dispatch_avg_t_us", "dispatch_bandwidth_gbps"),
            *("combine_avg_t_us", "combine_bandwidth_gbps"),
        ),
        axis="num_token",
        op_names=("ll",),
        latency_from={"dispatch_avg_t_us": "us", "combine_avg_t_us": "us"},
    ),
)

OPS = {op.name: op for op in (*DENSE, *ATTENTION, *MODULES, *EXPERTS, *COMMUNICATION)}
SWEEPABLE = tuple(name for name, op in OPS.items() if op.grid)


def op_of(name: str, columns: Iterable[str]) -> Op:
    """The declared op, or else one made from those of a table's columns that the catalog knows."""
    known = tuple(column for column in columns if column in KERNEL_COLUMNS)
    return OPS.get(name) or Op(
        name, "A kind of table that the catalog does not describe.", (), None, known
    )
