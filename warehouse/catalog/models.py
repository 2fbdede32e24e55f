"""Model names: the family that a reported ID belongs to, and how many weights one token reads."""

import re
import unicodedata

from perflake.warehouse.catalog.dtypes import DTYPES

# What tells checkpoints of one architecture apart. It does not change the work per token.
_CHECKPOINT = re.compile(
    r"""(?<![a-z0-9])(?<![0-9]\.)(?:
        (?:nv|mx)?fp(?:4|8|16|32)(?:[-_](?:e4m3|kv|static|block|pertensor))* | b?f16 | int[48]
        | w\d+a(?:fp)?\d+ | i?q\d(?:_[a-z0-9]{1,3})*(?:\s+[-–]\s+(?:small|medium|large))?
        | \d+[-\s]?bit | awq | gptq | gguf | mlx | bnb | ud | dynamic | quantized | marlin
        | instruct | chat | it | hf | base | thinking | (?:0[1-9]|1[0-2])[0-3]\d | 2[3-9][01]\d
    )(?![a-z0-9])""",
    re.VERBOSE,
)
_MAKER_PREFIX = re.compile(r"^(?:meta|nvidia|openai|google)[-_ ](?=[a-z])")
_MLPERF_SUFFIX = re.compile(r"(-interactive)?(-99(\.9)?)?$")  # its scenario and accuracy target
# As InferenceX's API names them.
_SHORT_NAMES = {
    "dsr1": "deepseek-r1",
    "llama70b": "llama-3.3-70b",
    "gptoss120b": "gpt-oss-120b",
    "kimik2.5": "kimi-k2.5",
    "minimaxm2.5": "minimax-m2.5",
}
_HUB_CACHE = re.compile(r"models--[^/]+?--([^/]+)")

# Families whose name gives the size of a dense model. Many an MoE's name looks just the same.
_DENSE = re.compile(
    r"(?:llama-[23][.\d]*|qwen-(?:2|2\.5|3)|gemma-[23]|mistral|deepseek-r1-distill-[a-z]+)"
    r"(?:-coder)?-(?P<size>[\d.]+)b(?:-v[\d.]+)?"
)
_ACTIVE = re.compile(r".*b-a(?P<size>\d+(?:\.\d+)?)b\b.*")
# Billions of parameters that one token uses, from the makers' model cards.
_ACTIVE_BILLIONS = {
    r"deepseek-(r1|v3(\.[12])?)(-671b)?": 37,
    r"kimi-k2(\.5)?": 32,
    r"gpt-oss-120b": 5.1,
    r"gpt-oss-20b": 3.6,
    r"mixtral-8x7b.*": 12.9,
    r"mixtral-8x22b.*": 39,
}
_WEIGHT_BYTES = {dtype.name: dtype.weight_bytes for dtype in DTYPES} | {"awq": 0.5, "gptq": 0.5}


def family(model: str) -> str:
    """`nvidia/Gemma-4-26B-A4B-NVFP4` and `Gemma 4 26B A4B` are both `gemma-4-26b-a4b`."""
    name = unicodedata.normalize("NFKC", model).lower().replace("\\", "/").strip("/ ")
    name = cached[1] if (cached := _HUB_CACHE.search(name)) else name.rpartition("/")[2]
    name = _SHORT_NAMES.get(name) or _MLPERF_SUFFIX.sub("", name)
    name = _MAKER_PREFIX.sub("", re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", name))
    name = re.sub(
        r"(?<=\d)_(?=\d(?![\d.]*b))", ".", _CHECKPOINT.sub(" ", name).strip(" -_.") or name
    )
    name = re.sub(r"(?<=[a-z]{3})(?=\d)|(?<=b)\.(?=a\d)", "-", name)
    return re.sub(r"(?:[^\w.]|_)+", "-", name).strip("-.")


def weights_read_gb(family: str | None, precision: str | None) -> float | None:
    """A lower bound, from the names alone. None unless both are known."""
    bits = re.match(r"(?:i?q|int|w)(\d+)", precision or "")
    width = _WEIGHT_BYTES.get(precision or "") or (int(bits[1]) / 8 if bits else None)
    if family is None or width is None:
        return None
    if named := _DENSE.fullmatch(family) or _ACTIVE.fullmatch(family):
        return float(named["size"]) * width if named["size"].count(".") < 2 else None
    sizes = (size for pattern, size in _ACTIVE_BILLIONS.items() if re.fullmatch(pattern, family))
    return next((size * width for size in sizes), None)
