"""One serving run in two files that round its figures differently, or state different ones.

A tool's JSON and its console output are the usual case. Exact copies need only a fingerprint.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import polars as pl

Figures = dict[tuple[str, str | None], float]

# Two runs may agree in a few digits by chance, but not in this many, with none that disagree.
DIGITS = 12
DIGITS_WITH_ONE_KEY = 6
_MUST_NOT_DIFFER = (
    "model_family",
    "hardware",
    "gpu_count",
    "framework",
    "precision",
    "concurrency",
)
_TOO_COMMON = 50  # runs with one value, beyond which it says nothing


def originals(runs: pl.DataFrame, metrics: pl.DataFrame) -> dict[str, str]:
    """The original's run_id for each copy's. `runs` are in order of precedence."""
    if runs["file_id"].n_unique() < 2:
        return {}
    setups = {row["run_id"]: row for row in runs.drop("extra").iter_rows(named=True)}
    figures: dict[str, Figures] = defaultdict(dict)
    for run_id, metric, stat, value in metrics.select("run_id", "metric", "stat", "value").rows():
        if run_id in setups:
            figures[run_id][metric, stat] = value
    place = {run_id: index for index, run_id in enumerate(setups)}

    found: dict[str, str] = {}
    files = {run_id: {run["file_id"]} for run_id, run in setups.items()}
    for first, copy in sorted(
        {tuple(sorted(pair, key=place.__getitem__)) for pair in _sharing_a_value(figures)},
        key=lambda pair: [place[run_id] for run_id in pair],
    ):
        is_free = not {first, copy} & found.keys() and not files[first] & files[copy]
        if is_free and _are_one(setups[first], setups[copy], figures[first], figures[copy]):
            found[copy] = first
            files[first] |= files[copy]  # two runs of one file are two runs
    return found


def _digits(value: float) -> int:
    """Significant digits, at the two decimals that tools print."""
    return len(f"{value:.2f}".replace(".", "").strip("0"))


def _sharing_a_value(figures: dict[str, Figures]) -> Iterator[tuple[str, str]]:
    by_value = defaultdict(list)
    for run_id, its in figures.items():
        for name, value in its.items():
            if _digits(value) >= 4:
                by_value[name, f"{value:.2f}"].append(run_id)
    for run_ids in by_value.values():
        if len(run_ids) <= _TOO_COMMON:
            yield from combinations(run_ids, 2)


def _are_one(a: dict[str, Any], b: dict[str, Any], of_a: Figures, of_b: Figures) -> bool:
    shared = of_a.keys() & of_b.keys()
    if any(None not in (a[key], b[key]) and a[key] != b[key] for key in _MUST_NOT_DIFFER):
        return False
    if len(shared) < 2 or any(abs(of_a[name] - of_b[name]) > 0.0051 for name in shared):
        return False
    one_key = a["comparability_key"] and a["comparability_key"] == b["comparability_key"]
    return sum(_digits(of_a[name]) for name in shared) >= (
        DIGITS_WITH_ONE_KEY if one_key else DIGITS
    )
