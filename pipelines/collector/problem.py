"""What an op makes of a shape: the arguments of a provider's function, and the right output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .job import Skip

# For each value of the output: two references and a difference in float32, and two outputs.
CHECK_BYTES = 16

_FLOATS = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
_EIGHT_BITS = ("fp8", "fp8_static", "fp8_block", "mxfp8", "int8", "sq", "int8_wo")
_FOUR_BITS = ("fp4", "nvfp4", "mxfp4", "int4_wo", "nvfp4_wo")
_MIXED_BITS = ("fp8_fp4", "w4afp8", "w4a8_mxfp4_mxfp8", "w4a16_mxfp4", "w4a16_nvfp4")
# Rounding alone gives up to 0.006 in bf16, 0.07 in 8 bits and 0.37 in 4. Noise gives 1 or more.
TOLERANCES = {
    "bf16": 0.015,
    "fp16": 0.005,
    "fp32": 0.005,  # It may be computed in TF32, which has the digits of fp16.
    **dict.fromkeys(_EIGHT_BITS, 0.15),
    **dict.fromkeys((*_FOUR_BITS, *_MIXED_BITS), 0.4),
}


@dataclass(frozen=True)
class Precision:
    """What a shape's dtypes mean for its problem."""

    floats: torch.dtype
    """Of the tensors that a provider is given. It quantises them itself."""
    suffix: str
    """Of the provider's function. A kernel is never labelled fp8 unless its name says so."""
    tolerance: float

    @classmethod
    def of(cls, *dtypes: str) -> "Precision":
        names = list(dict.fromkeys(dtypes))
        if unknown := [name for name in names if name not in TOLERANCES]:
            raise Skip(f"The collector cannot check an output in {unknown[0]}.")
        is_plain = len(names) == 1 and names[0] in _FLOATS
        return cls(
            _FLOATS.get(names[0], torch.bfloat16),
            "" if is_plain else "_" + "_".join(names),
            max(TOLERANCES[name] for name in names),
        )


@dataclass(frozen=True)
class Problem:
    """A call is `function(draw(), *turn, *weights())`. `reference` takes the same arguments."""

    function: str
    tolerance: float
    draw: Callable[[], Tensor]
    reference: Callable[..., Tensor]
    """It computes the whole output in float32."""
    weights: Callable[[], tuple[Tensor, ...]] = tuple
    """Or a KV cache: whatever a provider may prepare outside the timing."""
    copies: int = 1
    """Of the weights. Calls take turns on them."""
    turns: Sequence[tuple[Any, ...]] = ((),)
    """Other arguments that calls take turns on."""
    probes: Callable[..., Sequence[Tensor]] = lambda *_: ()
    """From an input and the weights to more inputs, for mistakes that a random one would hide."""
    is_in_place: bool = False
    """Whether the function may write its output over its input."""
