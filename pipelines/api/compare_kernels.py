"""The answer of `perflake.compare` for an op."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import Part
from perflake.pipelines.api.gate import Gate
from perflake.warehouse.analysis.compare import Comparison
from perflake.warehouse.errors import PerflakeError, Regression

_JUDGEMENT = pl.Schema(
    {
        "shapes": pl.Int64(),
        **dict.fromkeys(("median_ratio", "ratio_low", "ratio_high"), pl.Float64()),
        "verdict": pl.String(),
    }
)
_REGION = pl.Schema({"region": pl.String(), **_JUDGEMENT})
_VERDICT = pl.Schema(
    {
        **_JUDGEMENT,
        **dict.fromkeys(("only_base", "only_to"), pl.Int64()),
        **dict.fromkeys(("base", "to", "warning"), pl.String()),
    }
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class KernelVerdicts(Answer):
    """Two targets or dtypes of an op, compared shape by shape."""

    comparison: Comparison

    @classmethod
    def of(cls, found: Comparison, show: Part | None, worst: int, gate: Gate) -> Self:
        base, to = found.base.side, found.to.side
        headline = f"{found.op.name}: {to} against {base}. A ratio above 1 is slower."
        warnings, slower, doubtful = found.warnings(), found.slower(), found.may_be_slower()
        error: PerflakeError | None = None
        if not found.verdicts:
            error = PerflakeError("They have no shape in common. " + " ".join(warnings))
        elif gate.fails(bool(slower), bool(doubtful)):
            what = f"{', '.join(slower or doubtful)} {'got' if slower else 'may be'} slower"
            error = Regression(f"{what} in {to} than in {base}.")
        elif gate.on_regression and doubtful:
            warnings.append(
                f"{', '.join(doubtful)} may be slower. --fail-on-ambiguous fails on that too."
            )
        rows = _part(found, show, worst)
        return cls(rows=rows, headline=headline, warnings=warnings, error=error, comparison=found)


def _part(found: Comparison, show: Part | None, worst: int) -> pl.DataFrame:
    dtypes = dict.fromkeys(found.op.dtype_columns, pl.String())
    pairs = found.pairs.cast({pl.Categorical: pl.String})
    if show == "shapes":
        return pairs.sort(*dict.fromkeys([*dtypes, *found.shape, *pairs.columns]))
    if show == "worst":
        return pl.DataFrame(found.worst(worst), pairs.schema)
    if show == "regions":
        return pl.DataFrame(found.regions(), {**dtypes, **_REGION})
    return pl.DataFrame(found.verdicts, {**dtypes, **_VERDICT})
