"""Names for people: of columns, with their units, and of devices, frameworks and ops."""

import re
from collections.abc import Mapping
from typing import Any

from perflake.ui.components import release
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog import checks
from perflake.warehouse.snapshot import Snapshot

_COLUMNS = {
    "hardware": "Device",
    "model_family": "Model",
    "is_moe": "MoE",
    "part": "Framework or file",
    "gpu_count": "GPUs",
    "framework_version": "Version",
    "latency_ms": "Latency (ms)",
    "tflops": "Arithmetic (TFLOP/s)",
    "gbytes_per_s": "Traffic (GB/s)",
    "roofline_fraction": "Share of roofline",
    "intensity": "Arithmetic intensity (FLOP/byte)",
    "user_speed": "Speed per user (tok/s)",
    "output_throughput_per_gpu": "Output per GPU (tok/s)",
    "usd_per_million_output_tokens": "USD/1M output tokens",
    "usd_per_hour": "Fleet (USD/h)",
    "gpus_needed": "GPUs for load",
    "concurrency": "Users",
    "output_throughput": "Output (tok/s)",
    "prefill_throughput": "Prefill (tok/s)",
    "source_row": "Line",
    "file_name": "File",
    "created_at": "Published (UTC)",
    "fetched_at": "Last fetched (UTC)",
    "logged_at": "When (UTC)",
    "seconds": "Time (s)",
    "share_of_rows": "Share of rows",
    "m": "m (tokens)",
    "n": "n (output features)",
    "k": "k (input features)",
    "isl": "Sequence length (tokens)",
    "step": "Cached length (tokens)",
    "num_tokens": "Batch (tokens)",
    "num_token": "Batch (tokens)",
    "seq_len": "Sequence length (tokens)",
    "batch_size": "Batch (sequences)",
    "num_heads": "Query heads",
    "num_key_value_heads": "KV heads",
    "message_size": "Message (elements)",
    "publisher": "Source",
    "energy_per_token": "Energy (J/token)",
    "power_scope": "Energy of",
    "usd_per_gpu_hour": "USD per GPU-hour",
    "usd_per_million_tokens": "USD/1M in and out",
    "advice": "What to do",
    "expectation": "Expected",
    "setup": "Set-up",
    "reason": "Why it is not ranked",
    "workers_are": "Workers",
    "cost_interval": "Its 90% interval",
}
_ACRONYMS = "bmm dsa ep gdn gemm gpu id kv mhc mla mlp mlx nccl tgi tp tpot ttft"
_WORDS = {word: word.upper() for word in _ACRONYMS.split()} | {
    "moe": "MoE",
    "itl": "ITL",
    "e2e": "end-to-end",
    "gpus": "GPUs",
    "num": "number of",
    "attn": "attention",
    "ms": "(ms)",
    "pct": "(%)",
}
_FRAMEWORKS = {
    "vllm": "vLLM",
    "sglang": "SGLang",
    "trtllm": "TensorRT-LLM",
    "torch": "PyTorch",
    "llama_cpp": "llama.cpp",
    "oneccl": "oneCCL",
    "lmdeploy": "LMDeploy",
}


def words(name: str) -> str:
    """`context_mla` is `Context MLA`."""
    spelled = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    return spelled[:1].upper() + spelled[1:]


def column(name: str) -> str:
    return _COLUMNS.get(name) or words(name)


def check(name: str) -> str:
    return checks.described(name).title


def framework(name: str | None) -> str:
    return _FRAMEWORKS.get(name or "") or words(name or "not stated")


def model(family: str) -> str:
    """`llama-3.1-70b` is `Llama 3.1 70B`."""
    brands = {
        "deepseek": "DeepSeek",
        "minimax": "MiniMax",
        "glm": "GLM",
        "gpt": "GPT",
        "oss": "OSS",
    }
    return " ".join(brands.get(word) or _capitalised(word) for word in family.split("-"))


def _capitalised(word: str) -> str:
    return word.upper() if re.search(r"\d|^(rtx|gtx|rx|cpu|amd|xtx?)$", word) else word.title()


def _labels(snapshot: Snapshot) -> dict[str, str | None]:
    return {name: known.label for name, known in snapshot.catalog.devices.items()}


def device(name: str | None) -> str:
    if name is None:
        return "Not stated"
    label = release.ask(_labels).get(name) or " ".join(map(_capitalised, name.split("_")))
    return re.sub(r"^(NVIDIA|AMD|Intel) (GeForce |Instinct )?| Blackwell| \(.*", "", label)


def machine(setup: Mapping[str, Any], gpus: int | None) -> str:
    """The devices and their number, and in brackets the engine and the precision."""
    stack = (setup["framework"] and framework(setup["framework"]), setup["precision"])
    details = ", ".join(filter(None, stack))
    return (
        f"{gpus or 0:,} × " * bool(gpus)
        + device(setup["hardware"])
        + f" ({details})" * bool(details)
    )


def target(one: Target) -> str:
    parts = (
        framework(one.framework),
        one.framework_version,
        one.timing_method and f"({one.timing_method})",
    )
    return f"{device(one.hardware)} · {' '.join(filter(None, parts))}"
