"""Pairing the set-ups of two selections that differ in nothing else."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from perflake.warehouse.analysis.targets import version_order
from perflake.warehouse.catalog.comparability import choices, names_a_build
from perflake.warehouse.catalog.setup import LAYOUT

Row = dict[str, Any]
Key = frozenset[tuple[str, object]]

_OF_A_WORKLOAD = ("input_tokens", "output_tokens", "context_tokens", "scenario", "warmth")
# What cannot stay the same when a field differs. InferenceX's `stack` names the framework too.
_GOES_WITH: dict[str, tuple[str, ...]] = {
    "framework": ("framework_version", "settings.stack"),
    "precision": ("checkpoint", "model"),
    "model_family": ("checkpoint", "model"),
    "checkpoint": ("model", "precision"),
    "gpu_count": (*LAYOUT,),
    "disaggregated": ("prefill_gpus", "decode_gpus"),
    **dict.fromkeys(LAYOUT, ("gpu_count",)),
    **dict.fromkeys((*_OF_A_WORKLOAD, "prompt_cache", "deployment"), ("workload",)),
}
# Searching for the nearest of all set-ups takes long, and is for a person to read.
_MOST_SEARCHED = 250_000


@dataclass(frozen=True)
class Setups:
    """One side's set-ups, each as its newest run, by what a partner must share."""

    newest: dict[Key, Row]
    passed_over: int
    """Older set-ups with the same key, such as an engine's earlier versions."""

    @classmethod
    def of(cls, runs: pl.DataFrame, differing: Collection[str]) -> "Setups":
        free = freed(differing)
        each = runs.sort("measured_on", "run_id").unique("setup_id", keep="last").to_dicts()
        alike = defaultdict(list)
        for run in each:
            alike[key_of(run, free)].append(run)
        return cls({key: max(its, key=_age) for key, its in alike.items()}, len(each) - len(alike))


def freed(differing: Collection[str]) -> set[str]:
    return {*differing, *(name for one in differing for name in _GOES_WITH.get(one, ()))}


def key_of(run: Row, free: set[str]) -> Key:
    chosen = choices(run)
    settings = chosen.pop("settings", {})
    chosen |= {
        f"settings.{name}": value
        for name, value in settings.items()
        if "settings" not in free and not ("framework_version" in free and names_a_build(name))
    }
    if "workload" in free:  # Its other parts must still agree.
        chosen |= {name: run[name] for name in _OF_A_WORKLOAD}
    return frozenset((name, value) for name, value in chosen.items() if name not in free)


def _age(run: Row) -> tuple[object, ...]:
    """The day counts before the version, since a team may have gone back to an earlier one."""
    is_version, version = version_order(run["framework_version"])
    return run["measured_on"] or date.min, is_version, is_version and version, run["setup_id"]


def differences(one: Key, other: Key) -> list[str]:
    return sorted({name for name, _ in one ^ other})


def nearest(keys: Collection[Key], others: Collection[Key]) -> list[list[str] | None]:
    """For each key, the fields in which the nearest of the others differs."""
    if not others or len(keys) * len(others) > _MOST_SEARCHED:
        return [None] * len(keys)
    return [
        min((differences(key, other) for other in others), key=lambda names: (len(names), names))
        for key in keys
    ]


def commonest(found: Iterable[list[str] | None]) -> tuple[str, ...]:
    counts = Counter(tuple(names) for names in found if names)
    return min(counts, key=lambda names: (len(names), -counts[names], names), default=())
