"""Collectives, and the exchange of tokens between experts."""

from dataclasses import replace

import polars as pl

from perflake.warehouse.catalog import costs
from perflake.warehouse.catalog.op import Grid, Op
from perflake.warehouse.catalog.ops.experts import ROUTING_SHAPE

_DEEPEP = ("node_num", "hidden_size", "num_token", "num_topk", "num_experts")
_MESSAGE = ("num_gpus", "message_size")
_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
_ALLTOALL = (
    "alltoall_prepare",
    "alltoall_dispatch",
    "alltoall_combine",
    "alltoall_combine_low_precision",
)
_DEEPEP_TIMES = (
    "dispatch_transmit_us",
    "dispatch_notify_us",
    "combine_transmit_us",
    "combine_notify_us",
)


def _of_a_library() -> costs.Cost:
    """A library also has collectives in which the whole message crosses one link."""
    shared, gpus = costs.collective("nccl_dtype"), pl.col("num_gpus")
    is_whole = pl.col("op_name").is_in(["broadcast", "reduce", "sendrecv"]) & (gpus > 1)
    return replace(
        shared,
        method=f"{shared.method} For broadcast, reduce and sendrecv it is the whole message.",
        bytes=shared.bytes * pl.when(is_whole).then(gpus / (gpus - 1)).otherwise(1),
    )


_ONECCL = Op(
    "oneccl",
    "Collectives of oneCCL.",
    ("nccl_dtype", *_MESSAGE),
    axis="message_size",
    cost=_of_a_library(),
)
_KINDS: Grid = {"op_name": _COLLECTIVES, "nccl_dtype": ("fp16",)}

FAMILY = (
    replace(
        _ONECCL,
        name="nccl",
        description="Collectives of NCCL.",
        op_names=_COLLECTIVES,
        grid={**_KINDS, "num_gpus": (2, 4, 8), "message_size": tuple(2**n for n in range(8, 29))},
        smoke={**_KINDS, "num_gpus": (2,), "message_size": (1024, 65536)},
    ),
    _ONECCL,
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
        Op(name, description, (*ROUTING_SHAPE, "distribution"), "num_tokens", op_names=op_names)
        for name, description, op_names in (
            ("trtllm_alltoall", "TensorRT-LLM's exchange of tokens between experts.", _ALLTOALL),
            ("wideep_alltoall", "trtllm_alltoall as aiconfigurator 0.7 named it.", ()),
        )
    ),
    Op(
        "moe_a2a",
        "Dispatch or combine between experts. The source's latency is in microseconds.",
        (
            "comm_backend",
            "phase",
            "comm_dtype",
            "ep_size",
            "node_num",
            "hidden_size",
            "topk",
            "num_experts",
            "num_tokens",
            "sms",
            "transmit_us",
            "notify_us",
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
            *_DEEPEP,
            "dispatch_avg_t_us",
            "dispatch_bandwidth_gbps",
            "combine_avg_t_us",
            "combine_bandwidth_gbps",
        ),
        axis="num_token",
        op_names=("ll",),
        latency_from={"dispatch_avg_t_us": "us", "combine_avg_t_us": "us"},
    ),
)
