"""One run from two publishers, where the second restates its set-up or renames its figures.

duplicates.py takes two runs for one only if they agree in all that both state. These copies do not
meet that, but it is known whose runs they are copies of, so less is needed to find the original.
"""

from dataclasses import dataclass

import polars as pl

from perflake.warehouse.ids import is_among

# The mean and the median TPOT of one run are rarely further apart than this factor.
_SKEW = 1.15
_TWO_DECIMALS = 0.0051
_LAYOUT = ("gpu_count", "disaggregated", "expert_parallel", "attention_dp")
# aiconfigurator gives InferenceX's Llama 3.3 70B the name of its predecessor of the same shape.
_FAMILY = pl.col("model_family").replace("llama-3.1-70b", "llama-3.3-70b")


@dataclass(frozen=True)
class _Republication:
    is_copy: pl.Expr
    original_tool: str
    key: tuple[str, ...]
    """A copy and its original are equal in these columns."""
    figures: dict[str, pl.Expr]
    """The columns that `distance` needs, each as a condition on serving.metrics."""
    distance: pl.Expr
    """How unlike a pair is, or NULL if it is two runs. The original's columns end in `_of`."""

    @property
    def is_original(self) -> pl.Expr:
        return pl.col("tool") == self.original_tool


def _same(*names: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(pl.col(f"{name}_of")) for name in names)


def _apart(name: str, other: str | None = None) -> pl.Expr:
    return (pl.col(name) / pl.col(f"{other or name}_of")).log().abs()


def _from_inferencex() -> pl.Expr:
    """Equal means settle it. A row of the history has none, so its day and its medians must fit."""
    has_its_means = pl.all_horizontal(
        (pl.col(name) - pl.col(f"{name}_of")).abs() < _TWO_DECIMALS for name in ("ttft", "tpot")
    )
    fits = (
        pl.col("tpot_of").is_null()
        & pl.col("measured_on").is_not_null()
        & _same("family", "precision", "measured_on")
        & pl.all_horizontal((pl.col(n) == pl.col(f"{n}_of")).fill_null(True) for n in _LAYOUT)
        & (_apart("tpot", "median_tpot").exp() < _SKEW)
    )
    # TTFT is far more skewed, so it only decides between runs whose TPOT is about as near.
    unlike = _apart("tpot", "median_tpot") + _apart("ttft", "median_ttft").fill_null(0) / 100
    return pl.when(has_its_means).then(-1.0).when(fits).then(unlike)


def _from_tokatlas() -> pl.Expr:
    """The site's pages show a row's figures in full, and leave out what they mean."""
    is_shown = _same("precision", "framework", "rate", "prefill")
    return pl.when(is_shown & pl.coalesce("rate", "prefill").is_not_null()).then(0.0)


def _figure(metric: str, stat: str) -> pl.Expr:
    return (pl.col("metric") == metric) & (pl.col("stat") == stat)


IS_SECOND_HAND = pl.col("tool").eq_missing("aiconfigurator")

_KNOWN = (
    _Republication(
        IS_SECOND_HAND,
        "inferencex",
        ("hardware", "framework", "concurrency", "input_tokens", "output_tokens"),
        {
            "ttft": _figure("ttft", "mean"),
            "tpot": _figure("tpot", "mean"),
            "median_ttft": _figure("ttft", "median"),
            "median_tpot": _figure("tpot", "median"),
        },
        _from_inferencex(),
    ),
    _Republication(
        pl.all_horizontal(pl.col("tool", "claim_id", "concurrency").is_null()),
        "tokatlas",
        ("model_family", "hardware", "measured_on"),
        {
            "rate": pl.col("metric").str.contains(
                "^((unspecified|output|total)_throughput|decode_speed)$"
            ),
            "prefill": pl.col("metric") == "prefill_throughput",
        },
        _from_tokatlas(),
    ),
)
_SETUP = ("precision", "framework", "measured_on", *_LAYOUT)


def originals(runs: pl.DataFrame, metrics: pl.DataFrame) -> dict[str, str]:
    """The original's run_id for each copy's. The nearest pairs come first."""
    found: dict[str, str] = {}
    for known in _KNOWN:
        sides = [runs.filter(side) for side in (known.is_copy, known.is_original)]
        if not all(side.height for side in sides):
            continue
        copies, sources = (_with_figures(side, metrics, known) for side in sides)
        pairs = (
            copies.join(sources, on=known.key, suffix="_of", nulls_equal=True)
            .select(known.distance.alias("distance"), "run_id", "run_id_of", "file_id")
            .drop_nulls("distance")
        )
        taken = set()  # Two rows of one file are two runs, however alike they are.
        for _, copy, original, file in pairs.sort(pl.all()).iter_rows():
            if copy not in found and (file, original) not in taken:
                found[copy] = original
                taken.add((file, original))
    return found


def _with_figures(runs: pl.DataFrame, metrics: pl.DataFrame, known: _Republication) -> pl.DataFrame:
    values = {name: pl.col("value").filter(which).max() for name, which in known.figures.items()}
    figures = metrics.filter(is_among("run_id", runs["run_id"])).group_by("run_id").agg(**values)
    columns = dict.fromkeys(("run_id", "file_id", *known.key, *_SETUP))
    return runs.select(*columns, family=_FAMILY).join(figures, on="run_id")


def files_concerned(runs: pl.DataFrame, others: pl.LazyFrame) -> set[str]:
    """The files of those other runs that may be a copy or the original of one of `runs`."""
    files: set[str] = set()
    for known in _KNOWN:
        sides = (known.is_copy, known.is_original)
        for ours, theirs in (sides, sides[::-1]):
            if (keys := runs.filter(ours).select(known.key).unique()).height:
                near = others.filter(theirs).join(
                    keys.lazy(), on=known.key, how="semi", nulls_equal=True
                )
                files.update(near.select(pl.col("file_id").unique()).collect().to_series())
    return files
