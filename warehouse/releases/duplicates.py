"""One serving run in two files that round its figures differently, or state different ones.

A tool's JSON and its console output are the usual case. Exact copies need only a fingerprint.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from perflake.warehouse.catalog.setup import SETUP_COLUMNS
from perflake.warehouse.ids import is_among

Figures = dict[tuple[str, str | None], float]

# Two runs may agree in a few digits by chance, but not in this many, with none that disagree.
DIGITS = 12
DIGITS_WITH_ONE_KEY = 6
# A model's name has many spellings, and its family and checkpoint stand for it.
_MUST_NOT_DIFFER = {"model_family", *SETUP_COLUMNS} - {"model", "caveats"}
_LENGTHS = 0.03  # A document gives the length that was asked for, and a tool the mean.
_NEGATIONS = {"no", "non", "not", "off", "without", "disabled"}
# llama.cpp reports such a mix of formats under the nearest that it knows, and its name does not.
_MIXED = re.compile(r"(?i)-UD-|_XL\b")
_TOO_COMMON = 50  # runs with one value, beyond which it says nothing
_TOLERANCE = 0.0051
_CENTS = (pl.col("value") * 100).round().cast(pl.Int64, strict=False).alias("cents")
_HAS_4_DIGITS = pl.col("cents").cast(pl.String).str.strip_chars_end("0").str.len_bytes() >= 4
_FIGURE = ("run_id", "metric", "stat", "value")
_SETUP = ("run_id", "file_id", "comparability_key", "workload", *sorted(_MUST_NOT_DIFFER))


def originals(runs: pl.DataFrame, metrics: pl.DataFrame) -> dict[str, str]:
    """The original's run_id for each copy's. `runs` are in order of precedence."""
    found: dict[str, str] = {}
    tellings: dict[str, list[dict[str, Any]]] = {}
    for a, b in _pairs(runs, metrics):
        first, copy = a["run_id"], b["run_id"]
        of_first, of_copy = tellings.setdefault(first, [a]), tellings.setdefault(copy, [b])
        # Two runs of one file are two runs, and a vaguer third does not join two that differ.
        are_apart = (
            x["file_id"] == y["file_id"] or differ(x, y) for x in of_first for y in of_copy
        )
        if not {first, copy} & found.keys() and not any(are_apart):
            found[copy] = first
            of_first += of_copy
    return found


def differ(a: Mapping[str, Any], b: Mapping[str, Any], retyped: bool = False) -> bool:
    """Whether two runs give some field or setting different values. Silence is no difference.

    Whoever `retyped` a run into a document may have rounded its lengths and shortened its labels.
    """
    names = a.keys() & _MUST_NOT_DIFFER
    if a.get("checkpoint") == b.get("checkpoint") and _MIXED.search(a.get("checkpoint") or ""):
        names -= {"precision"}
    # One may give the limits of its lengths where the other gives their means.
    has_limits = any("input_limit" in (run.get("settings") or ()) for run in (a, b))
    if has_limits and a.get("workload") == b.get("workload"):
        names -= {"input_tokens", "output_tokens"}
    return not all(_agree(name, a[name], b[name], retyped) for name in names)


def _agree(name: str, ours: Any, theirs: Any, retyped: bool) -> bool:
    if ours is None or theirs is None or ours == theirs:
        return True
    if name == "settings":
        return all(_are_alike(ours[key], theirs[key], retyped) for key in ours.keys() & theirs)
    if name == "variant":
        return _are_alike(ours, theirs, retyped)
    if name == "checkpoint":  # One may leave out the quantisation, which `precision` has.
        return _are_alike(ours, theirs, retyped=True)
    if name == "request_rate":
        return math.isclose(ours, theirs, abs_tol=_TOLERANCE)
    return retyped and name.endswith("_tokens") and math.isclose(ours, theirs, rel_tol=_LENGTHS)


def _are_alike(ours: str, theirs: str, retyped: bool) -> bool:
    a, b = (_words(label) for label in (ours, theirs))
    fewer, more = sorted(({*a}, {*b}), key=len)
    return a == b or (retyped and bool(fewer) and fewer <= more and not _NEGATIONS & (more - fewer))


def _words(label: str) -> list[str | float]:
    """Numbers count by value, since a console prints 1.00 for the 1 of a JSON file."""
    words = re.findall(r"(?:^-)?[^\W_]+(?:\.\d[^\W_]*)*", label.lower())
    return [float(word) if re.fullmatch(r"-?\d+(\.\d+)?", word) else word for word in words]


def retold_in(
    runs: pl.DataFrame, metrics: pl.DataFrame, other_runs: pl.LazyFrame, other_metrics: pl.LazyFrame
) -> set[str]:
    """The ids of those other runs that may be one with some of `runs`."""
    telling = metrics.select("metric", "stat", _CENTS).filter(_HAS_4_DIGITS).unique()
    if telling.is_empty():
        return set()
    near = (
        other_metrics.filter(_CENTS.is_in(telling["cents"].implode()))
        .select("run_id", "metric", "stat", _CENTS)
        .collect(engine="streaming")
        .join(telling, on=telling.columns, how="semi", nulls_equal=True)
    )
    if near.is_empty():
        return set()
    is_near = is_among("run_id", near["run_id"].unique())
    near_runs = other_runs.filter(is_near).select(_SETUP).collect(engine="streaming")
    figures = other_metrics.filter(is_near).select(_FIGURE).collect(engine="streaming")
    pairs = _pairs(
        pl.concat([runs.select(_SETUP), near_runs]), pl.concat([metrics.select(_FIGURE), figures])
    )
    own = {*runs["run_id"]}
    both = ({a["run_id"], b["run_id"]} for a, b in pairs)
    return {run_id for pair in both if pair & own for run_id in pair - own}


def _pairs(
    runs: pl.DataFrame, metrics: pl.DataFrame
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The runs of different files that are one, in the order of `runs`."""
    if runs["file_id"].n_unique() < 2:
        return
    runs = runs.select(_SETUP).with_row_index("place")
    figures = metrics.select(_FIGURE).join(runs.select("run_id", "place"), on="run_id")
    pairs = sorted(_agreeing(runs, figures))
    paired = pl.col("place").is_in([place for pair in pairs for place in pair])
    setups = {row["place"]: row for row in runs.filter(paired).iter_rows(named=True)}
    of: dict[int, Figures] = defaultdict(dict)
    for _, metric, stat, value, place in figures.filter(paired).iter_rows():
        of[place][metric, stat] = value
    yield from (
        (setups[a], setups[b]) for a, b in pairs if _are_one(setups[a], setups[b], of[a], of[b])
    )


def _agreeing(runs: pl.DataFrame, figures: pl.DataFrame) -> set[tuple[int, int]]:
    """The places of runs that share a telling value, and disagree in no figure."""
    by_name = [its for _, its in figures.group_by("metric", "stat")]
    by_name.sort(key=len, reverse=True)  # The commonest figure rules out most pairs at once.
    values = np.full((len(by_name), runs.height), np.nan)
    for row, its in zip(values, by_name, strict=True):
        row[its["place"].to_numpy()] = its["value"].to_numpy()
    file = runs["file_id"].rank("dense").to_numpy()

    found: set[tuple[int, int]] = set()
    for its in by_name:
        shared = (
            its.select("place", _CENTS)
            .filter(pl.len().over("cents").is_between(2, _TOO_COMMON), _HAS_4_DIGITS)
            .sort("cents", "place")
        )
        place, cents = shared["place"].to_numpy(), shared["cents"].to_numpy()
        for apart in range(1, _TOO_COMMON):
            if not (same := cents[apart:] == cents[:-apart]).any():
                break
            a, b = place[:-apart][same], place[apart:][same]
            for row in values:
                agree = ~(np.abs(row[a] - row[b]) > _TOLERANCE)
                if not len(a := a[agree]):
                    break
                b = b[agree]
            else:
                differ = file[a] != file[b]
                found.update(zip(a[differ].tolist(), b[differ].tolist(), strict=True))
    return found


def _digits(value: float) -> int:
    """Significant digits, at the two decimals that tools print."""
    return len(f"{value:.2f}".replace(".", "").strip("0"))


def _are_one(a: dict[str, Any], b: dict[str, Any], of_a: Figures, of_b: Figures) -> bool:
    shared = of_a.keys() & of_b.keys()
    if len(shared) < 2 or differ(a, b):
        return False
    one_key = a["comparability_key"] and a["comparability_key"] == b["comparability_key"]
    return sum(_digits(of_a[name]) for name in shared) >= (
        DIGITS_WITH_ONE_KEY if one_key else DIGITS
    )
