"""From the names that sources use to canonical ones. An unknown name keeps its own slug."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from perflake.warehouse.catalog.device_names import BRANDS, DeviceName
from perflake.warehouse.catalog.dtypes import DTYPES
from perflake.warehouse.catalog.hardware import Device, built_in_devices
from perflake.warehouse.catalog.models import family
from perflake.warehouse.catalog.quantisations import QUANTISATIONS, meant_by

Kind = Literal["hardware", "framework", "dtype", "model"]
KINDS: dict[str, Kind] = {
    "hardware": "hardware",
    "framework": "framework",
    "precision": "dtype",
    "kv_precision": "dtype",
}
"""The fields of a set-up that are stored under a canonical name, each with the kind of name."""

FRAMEWORKS: dict[str, tuple[str, ...]] = {
    "vllm": ("dynamo-vllm", "vllm-disagg"),
    "sglang": ("dynamo-sglang", "mori-sglang", "sglang-disagg"),
    "trtllm": ("TensorRT-LLM", "trt", "dynamo-trt", "dynamo-trtllm"),
    "mlx": ("mlx-lm",),
    "torch": ("PyTorch",),
    "llama_cpp": ("llama-server", "llama-cli"),
    "ik_llama_cpp": ("ik_llama",),
    "tgi": ("text-generation-inference", "HF TGI"),
    "lmdeploy": ("TurboMind",),
    "transformers": ("HF", "HF Transformers", "Hugging Face", "Hugging Face Transformers"),
    "exllamav2": ("ExLlama2",),
    "exllamav3": ("ExLlama3",),
    "nim": ("NVIDIA NIM",),
    "mlc_llm": ("MLC",),
    "deepspeed_mii": ("MII", "DeepSpeed-FastGen"),
    "triton_server": ("Triton Inference Server",),
    **dict.fromkeys(("ollama", "lm_studio", "koboldcpp", "llamafile", "exllama", "omlx"), ()),
    **dict.fromkeys(("ktransformers", "deepspeed", "openvino", "onnxruntime", "ipex_llm"), ()),
    **dict.fromkeys(("nccl", "rccl", "oneccl", "cublas", "cublaslt", "rocblas", "hipblaslt"), ()),
    **dict.fromkeys(("triton", "cutlass", "cudnn", "flashinfer", "deepgemm", "aiter"), ()),
}


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """Lower case, with an underscore for each run of anything but letters and digits."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")


def _bare(kind: Kind, name: str) -> str:
    if kind == "model":
        return family(name)
    words = slug(name).split("_")
    if kind == "hardware":
        words = [word for word in words if word not in BRANDS] or words
    return "_".join(words)


def _key(kind: Kind, name: str) -> str:
    """`RTX5090`, `rtx_5090` and `NVIDIA GeForce RTX 5090` are one name."""
    return _bare(kind, name).replace("_", "")


@dataclass(frozen=True)
class Catalog:
    """The devices, names and prices in force: those of perflake.toml, over the built-in ones."""

    devices: Mapping[str, Device]
    aliases: Mapping[tuple[Kind, str], str]
    prices: Mapping[str, float] = field(default_factory=dict)
    """USD per device and hour, by any name of the device."""

    @classmethod
    def build(
        cls,
        devices: Mapping[str, Device] | None = None,
        aliases: Mapping[Kind, Mapping[str, str]] | None = None,
        prices: Mapping[str, float] | None = None,
    ) -> "Catalog":
        merged = dict(built_in_devices())
        for name, device in (devices or {}).items():
            if known := merged.pop(name, None):
                changes = device.model_dump(exclude_unset=True)
                changes["aliases"] = known.aliases + device.aliases
                changes.setdefault("source", f"perflake.toml, over {known.source}")
                device = known.model_copy(update=changes)
            merged[name] = device

        spellings: dict[Kind, Mapping[str, tuple[str, ...]]] = {
            "hardware": {name: (d.label or name, *d.aliases) for name, d in merged.items()},
            "framework": FRAMEWORKS,
            "dtype": {d.name: d.aliases for d in DTYPES} | QUANTISATIONS,
        }
        table = {
            (kind, _key(kind, alias)): name
            for kind, names in spellings.items()
            for name, others in names.items()
            for alias in (*others, name)
        }
        catalog = cls(merged, table, prices or {})
        for kind, pairs in (aliases or {}).items():
            for alias, name in pairs.items():
                canonical = catalog.canonical(kind, name) or ""
                table[kind, _key(kind, name)] = table[kind, _key(kind, alias)] = canonical
        return catalog

    def knows(self, kind: Kind, name: str) -> bool:
        return self._entry(kind, name) is not None

    def canonical(self, kind: Kind, name: str) -> str | None:
        """None for a name without a letter or digit in it."""
        own = DeviceName.of(name).slug if kind == "hardware" else None
        return self._entry(kind, name) or own or _bare(kind, name) or None

    def _entry(self, kind: Kind, name: str) -> str | None:
        """A spelling that is declared wins over one that is worked out."""
        if declared := self.aliases.get((kind, _key(kind, name))):
            return declared
        if kind == "hardware":
            return DeviceName.of(name).among(
                self.devices, lambda key: self.aliases.get((kind, key))
            )
        return meant_by(name) if kind == "dtype" else None
