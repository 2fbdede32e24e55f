"""Small made-up kernel tables."""

import json

from support import GEMM_HEADER

ATTENTION = "framework,device,op_name,attn_dtype,kv_cache_dtype,batch_size,isl,num_heads,num_key_value_heads,head_dim,step,window_size,latency"


def gemm(*rows, device="H100"):
    return "\n".join([GEMM_HEADER, *(f"vllm,1,{device},gemm,x,{row}" for row in rows)]) + "\n"


def attention(device, phase, row):
    return f"{ATTENTION}\nvllm,{device},{phase}_attention,{row}\n"


def swept(**changes):
    """One line of a sweep's results."""
    record = {
        "perflake_sweep": 1,
        "record_id": "r1",
        "sweep_id": "s1",
        "op": "gemm",
        "shape": {"gemm_dtype": "bf16", "m": 16, "n": 1024, "k": 1024},
        "at": "2026-03-01T10:15:00+00:00",
        "status": "measured",
        "latency_ms": 0.011,
        "samples_ms": [0.010, 0.011, 0.012],
        "sm_clock_mhz": 1980,
        "max_sm_clock_mhz": 1980,
        "environment": {
            "device": "NVIDIA H200",
            "framework": "torch",
            "framework_version": "2.9.0",
            "timing_method": "cuda_graph",
        },
    }
    return json.dumps(record | changes) + "\n"
