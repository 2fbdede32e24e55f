"""Which serving runs may be ranked together: those of one model, workload and metric definition."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from perflake.warehouse import ids
from perflake.warehouse.catalog.setup import LAYOUT, SETUP_COLUMNS

Run = Mapping[str, Any]

# 1,000 and 1,024 tokens are one workload, and so are 256 and 257 with a start token.
_SNAP = 0.03
_SHORTEST = 0.8
_ROUND_LENGTHS = [base * 2**power for power in range(4, 24) for base in (2, 3)]
# These time decoding apart from the prefill, which a rate of whole requests includes.
_SINGLE_PHASE_TOOLS = (
    "llama-bench",
    "llama-benchy",
    "llama-batched-bench",
    "llama-sweep-bench",
    "mlx-lm",
    "sglang one batch",
)
# These say how and when a run went, and not what was chosen for it.
_NO_CHOICE = ("requests", "failed_requests", "caveats", "measured_on", "power_scope")
_BUILD = re.compile(r"(^|_)(version|commit|sha|hash|rev|revision|build|build_number|image)$")
_OF_THE_WORK = re.compile(r"model|checkpoint|tokenizer|draft|lora|data|prompt|config|limit|max|num")


def _rounded(tokens: int) -> str:
    near = (length for length in _ROUND_LENGTHS if abs(tokens / length - 1) <= _SNAP)
    return f"{next(near, int(float(f'{tokens:.2g}'))):,}"


def _length(run: Run, side: str) -> int | None:
    """A workload whose lengths are drawn from just below a limit goes by that limit."""
    mean, limit = run.get(f"{side}_tokens"), (run.get("settings") or {}).get(f"{side}_limit", "")
    is_just_below = mean and limit.isdecimal() and _SHORTEST * int(limit) <= mean <= int(limit)
    return int(limit) if is_just_below else mean


def workload(run: Run) -> str | None:
    """None if the run does not say what work was asked for."""
    given, generated = _length(run, "input"), _length(run, "output")
    has_lengths = given is not None and generated is not None
    if not has_lengths and not run.get("scenario"):
        return None
    parts = (
        has_lengths and f"{_rounded(given or 0)} in, {_rounded(generated or 0)} out",
        run.get("context_tokens") and f"at depth {_rounded(run['context_tokens'])}",
        run.get("scenario"),
        run.get("prompt_cache") == "cached" and "cached prompt",
        run.get("warmth") == "first_run" and "first run",
        run.get("deployment") == "hosted" and "hosted service",
    )
    return ", ".join(part for part in parts if part)


def choices(run: Run) -> dict[str, Any]:
    """What repeats have in common, from a run's set-up and the columns of `describe`."""
    chosen = {
        name: value.casefold() if isinstance(value, str) else value
        for name in (*SETUP_COLUMNS, "model_family", "workload", "metric_definition")
        if (value := run.get(name)) is not None and name not in _NO_CHOICE
        if not (name in LAYOUT and value == 1) and value is not False
    }
    if "workload" in chosen:  # It has the lengths, rounded, since their means vary between repeats.
        chosen = {name: value for name, value in chosen.items() if not name.endswith("_tokens")}
    if not chosen.keys() & {"concurrency", "request_rate", "scenario"}:
        chosen["requests"] = run.get("requests")  # With no limit, all of them are sent at once.
    if "checkpoint" in chosen:
        chosen.pop("model", None)
    return chosen


def identifiers(run: Run) -> dict[str, str]:
    """`setup_id` and `series_id`."""
    chosen = choices(run)
    version = chosen.pop("framework_version", None)
    setup_id = f"s{ids.digest(chosen, version)}"
    if settings := {k: v for k, v in chosen.pop("settings", {}).items() if not names_a_build(k)}:
        chosen["settings"] = settings
    return {"setup_id": setup_id, "series_id": f"t{ids.digest(chosen)}"}


def names_a_build(setting: str) -> bool:
    """Whether a setting, such as `commit` or `cuda_version`, changes as the software does."""
    return bool(_BUILD.search(setting)) and not _OF_THE_WORK.match(setting)


def describe(run: Run, metrics: Collection[str]) -> dict[str, str | None]:
    """The columns of serving.runs that say what a run compares with."""
    work, definition = workload(run), "whole requests"
    if {*metrics} - {"power", "energy_per_token"} == {"unspecified_throughput"}:
        definition = "unspecified"
    elif run.get("tool") in _SINGLE_PHASE_TOOLS or 0 in (
        run.get("input_tokens"),
        run.get("output_tokens"),
    ):
        definition = "single phase"

    lengths = [side for side in ("input", "output") if run.get(f"{side}_tokens") is None]
    reasons = [
        *(["it does not name its model"] if not run.get("model_family") else []),
        *([f"it does not state its {' or '.join(lengths)} length"] if not work else []),
    ]
    if definition == "unspecified" or (reasons and "unspecified_throughput" in metrics):
        reasons.append("it does not say whose tokens its tok/s counts")
    return {
        "workload": work,
        "metric_definition": definition,
        "comparability_key": None if reasons else f"{run['model_family']} | {work} | {definition}",
        "not_comparable": ", and ".join(reasons) or None,
    }
