"""A model's name, split into its family, size, checkpoint and quantisation."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from perflake.warehouse.catalog.model_sizes import shipped_bytes, sizes
from perflake.warehouse.catalog.quantisations import FORMAT, stated_in, weight_bytes
from perflake.warehouse.catalog.spellings import MODEL_LINE


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.VERBOSE | re.IGNORECASE)


def _words(choices: str) -> re.Pattern[str]:
    return _pattern(rf"(?<![a-z0-9])(?!(?<=[0-9]\.)[0-9])(?:{choices})(?![a-z0-9])")


_HUB_CACHE = _pattern(r"models--[^/]+?--([^/]+)")
_FILE_ENDING = _pattern(
    r"(?:[-_.]\d{5}-of-\d{5})?(?:\.(?:gguf|ggml|safetensors|bin|pth?|onnx|engine))?$"
)
_REVISION = _pattern(r"@[\w./-]*$|:latest$")
# A file or folder with such a name leaves it to the folder above to say which model it holds.
_NAMELESS = _words(
    r"ggml|pytorch|model|weights|consolidated|snapshots|resolve|blob|main|master|[0-9a-f]{40}"
)
_PUBLISHERS = r"""meta-llama|deepseek-ai|mistralai|moonshotai|minimaxai|zai-org|thudm|microsoft
    |ibm-granite|redhatai|neuralmagic|unsloth|bartowski|thebloke|ggml-org|mlx-community
    |lmstudio-community|nousresearch|allenai|tiiuae|inclusionai|bytedance-seed|facebook"""
# A publisher stands before the name like this where a slash could not be written.
_PUBLISHER = _pattern(
    rf"""^(?:.+-gguf_(?=.*\d.*[-.])|(?:{_PUBLISHERS})(?:--?|__?)(?=[a-z]{{2}})|qwen[-_](?=qw)
        |(?:nvidia|openai|google|amd)(?:--|__?)(?=[a-z])
        |(?!(?:code|open|tiny|{MODEL_LINE})[-_])[a-z][a-z-]*(?:--|__?)(?={MODEL_LINE}.*-))"""
)
_MAKER = _pattern(r"^(?:meta|nvidia|openai|google|amd|ibm)[-_ ](?=[a-z])")
_MLPERF_SUFFIX = _pattern(r"(-interactive)?(-99(\.9)?)?$")  # its scenario and accuracy target

# From one of these or a number format on, a name tells how the weights were packed.
_PACKING = _words(r"gguf|ggml|mlx|bnb|ud|quantized|quantised|autoround|unsloth|qat|hqq|\d\.\d+bpw")
# What tells checkpoints of one architecture apart. It does not change the work per token.
_TUNING = _words(
    r"""instruct|chat|it|hf|base|thinking|dynamic|marlin|(?:0[1-9]|1[0-2])[0-3]\d|2[3-9][01]\d
    |sft|dpo|abliterated|uncensored|mtp\d?|eagle-?\d?(?:-v\d)?|dflash\d?|dspark|medusa|speculator|speculative"""
)
# What makes another model even where it follows the packing.
_IDENTITY = _words(
    r"""(?:\d+x|[ae])?\d+(?:\.\d+)?b|v0\.\d|coder|vl|vision|omni|flash|air|next|mini|lite
    |distill(?:ed)?|reap\d*|pruned"""
)

# Shorter names that only one model goes by, among them those of InferenceX's API and of ollama.
_SHORT_NAMES = {"llama70b": "llama-3.3-70b"}
_SAME = {
    "dsr-1": "deepseek-r1",
    "deepseek-r1-671b": "deepseek-r1",
    "deepseek-v3-671b": "deepseek-v3",
    "llama-405b": "llama-3.1-405b",
    "llama-3.1-8b-edge": "llama-3.1-8b",
    "llama-4-scout": "llama-4-scout-17b-16e",
    "llama-4-scout-17b": "llama-4-scout-17b-16e",
    "llama-4-maverick": "llama-4-maverick-17b-128e",
    "llama-4-maverick-17b": "llama-4-maverick-17b-128e",
    "qwen-3-30b": "qwen-3-30b-a3b",
    "qwen-3-235b": "qwen-3-235b-a22b",
    "qwen-3-coder-30b": "qwen-3-coder-30b-a3b",
    "qwen-3-coder-480b": "qwen-3-coder-480b-a35b",
    "qwen-3-next-80b": "qwen-3-next-80b-a3b",
    "qwen-3.5-35b": "qwen-3.5-35b-a3b",
    "qwen-3.5-122b": "qwen-3.5-122b-a10b",
    "qwen-3.5-397b": "qwen-3.5-397b-a17b",
    "qwen-3.6-35b": "qwen-3.6-35b-a3b",
    "gemma-4-26b": "gemma-4-26b-a4b",
}
# Applied in order, these give every spelling of a family the same separators.
_SEPARATORS = (
    (r"(?<=\d)_(?=\d(?![\d.]*[bx]))(?!\d\d)|(?<=[-_]0)_(?=\db)|(?<=\d[-_]1)_(?=[57]b)", "."),
    # llama.cpp's `qwen35 27B` is an architecture that later versions share, so the hyphen counts.
    (r"^qwen-?3-?([5-8])(?=-\d+(?:\.\d)?b)", r"qwen3.\1"),
    (r"^(kimi|minimax|deepseek)(?=[kmrv]\d)|^(gpt)(?=oss)", r"\1\2-"),
    (r"(?<=[a-z]{3})(?=\d)|(?<=b)\.(?=a\d)", "-"),
    (r"(?:[^\w.]|_|(?<!\d)\.|\.(?!\d))+", "-"),
    (r"^(llama-3|qwen-2)-([1235])(?=-\d+b|-coder|-vl)", r"\1.\2"),
)


@dataclass(frozen=True)
class ModelName:
    family: str
    """What all checkpoints of one model and size share, such as `qwen-3-32b`."""
    checkpoint: str
    """The name without publisher, folder, revision, shard or extension, as it was spelled."""
    quantisation: str | None
    size_b: float | None
    active_b: float | None
    """Billions of parameters that one token uses. None unless the model is known well enough."""


@lru_cache(maxsize=4096)
def parse(name: str) -> ModelName:
    checkpoint = _checkpoint(name)
    its_family = _family(checkpoint)
    return ModelName(its_family, checkpoint, stated_in(checkpoint), *sizes(its_family))


def family(model: str) -> str:
    """`nvidia/Gemma-4-26B-A4B-NVFP4` and `Gemma 4 26B A4B` are both `gemma-4-26b-a4b`."""
    return parse(model).family


def weights_read_gb(family: str | None, precision: str | None) -> float | None:
    """A lower bound, from the names alone. None unless both are known."""
    active, width = sizes(family or "")[1], weight_bytes(precision)
    return active * min(width, shipped_bytes(family or "") or width) if active and width else None


def _checkpoint(name: str) -> str:
    path = _REVISION.sub("", unicodedata.normalize("NFKC", name).replace("\\", "/").strip())
    path = re.sub(r"(?i)\sw/\s*", " ", path)  # In `w/ MTP` the slash is no folder's.
    parts = [_FILE_ENDING.sub("", part.strip()) for part in path.split("/") if part.strip()]
    if cached := _HUB_CACHE.search(path):
        parts = parts if path.lower().endswith(".gguf") else [cached[1]]
    formats: list[str] = []
    for part in reversed(parts):
        rest = _NAMELESS.sub("", _PACKING.sub("", FORMAT.sub("", part.lower())))
        if re.search(r"[^\W_]", rest):
            named = _PUBLISHER.sub("", part)
            return named if stated_in(named) else "-".join([named, *formats[:1]])
        formats += (part[slice(*found.span())] for found in FORMAT.finditer(part.lower()))
    return parts[-1] if parts else ""


def _family(checkpoint: str) -> str:
    name = checkpoint.lower()
    name = _SHORT_NAMES.get(name) or _MAKER.sub("", _MLPERF_SUFFIX.sub("", name))
    head, *packing = _PACKING.sub("\0", FORMAT.sub("\0", name)).lstrip("\0-_. ").split("\0")
    tail = " ".join(packing)
    # Until a version or a size has been given, what follows the packing still names the model.
    kept = _IDENTITY.findall(tail) if re.search(r"\d", head) else [tail]
    name = _TUNING.sub(" ", " ".join([head, *kept])).strip(" -_.") or name
    for pattern, separator in _SEPARATORS:
        name = re.sub(pattern, separator, name)
    name = name.strip("-.")
    return _SAME.get(name, name)
