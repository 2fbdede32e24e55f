"""The values that a function and its command both take. It imports nothing heavy."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, datetime
from typing import Literal

from perflake.warehouse.errors import UsageError

PathLike = str | os.PathLike[str]
At = int | str | date | datetime | None
Words = str | Sequence[str] | None
"""The values of an option that can be repeated."""
Pairs = Mapping[str, object] | Words
"""Those of a KEY=VALUE option, as a mapping or as they are typed."""
Say = Callable[[str], None]
Part = Literal["verdicts", "regions", "worst", "shapes", "unpaired"]

RANGES: dict[str, tuple[float, float | None]] = {
    "accepted_tokens": (0, None),
    "concurrency": (1, 2**20),
    "draft_tokens": (0, 64),
    "ep": (1, 2**16),
    "input_tokens": (1, 2**24),
    "load": (0, 1e12),
    "max_ttft_ms": (0, None),
    "min_speed": (0, None),
    "output_tokens": (1, 2**24),
    "pp": (1, 2**16),
    "prefill_ep": (1, 2**16),
    "prefill_gpus": (1, 2**16),
    "prefill_workers": (1, 2**16),
    "requests_per_s": (0, None),
    "threshold": (0, 0.99),
    "top": (1, None),
    "tp": (1, 1024),
    "workers": (1, 2**16),
    "worst": (0, None),
}
"""The least and the most that an argument of this name may be."""


def quiet(message: str) -> None:
    """Tell nobody of a call's progress."""


def check_range(name: str, value: float) -> None:
    least, most = RANGES[name]
    if not least <= value <= (most or math.inf):
        allowed = f"from {least:,} to {most:,}" if most else f"{least:,} or more"
        raise UsageError(f"{name} must be {allowed}, but is {value}.")


def words(given: Words) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def pairs(given: Pairs) -> dict[str, str]:
    """Each value as it would be typed. Where a key is given twice, the last counts."""
    if isinstance(given, Mapping):
        return {key: _as_typed(key, value) for key, value in given.items()}
    for word in words(given):
        if "=" not in word:
            raise UsageError(f"Expected KEY=VALUE, but got {word!r}.")
    return dict(word.partition("=")[::2] for word in words(given))


def conditions(*given: Pairs) -> dict[str, str]:
    """Pairs that together choose serving runs."""
    typed = {key: value for one in given for key, value in pairs(one).items()}
    if len(typed) < sum(len(one if isinstance(one, Mapping) else words(one)) for one in given):
        raise UsageError("A key is given twice, and a run has only one value for each.")
    return typed


def prices(given: Pairs) -> dict[str, float]:
    return {hardware: _usd(text) for hardware, text in pairs(given).items()}


def _as_typed(key: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Collection):
        raise UsageError(f"{key} takes one value, but got {value!r}.")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _usd(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"Expected a price above 0, but got {text!r}.")
