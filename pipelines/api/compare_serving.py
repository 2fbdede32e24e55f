"""The answer of `perflake.compare` for serving runs."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import Part
from perflake.pipelines.api.gate import Gate
from perflake.warehouse.analysis.compare_serving import ROW, UNPAIRED, ServingComparison
from perflake.warehouse.errors import NothingToCompare, PerflakeError, Regression
from perflake.warehouse.models.serving.attribution import Attribution
from perflake.warehouse.words import counted


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ServingVerdicts(Answer):
    """Two selections of serving runs, compared set-up by set-up."""

    comparison: ServingComparison

    @classmethod
    def of(cls, found: ServingComparison, show: Part | None, gate: Gate) -> Self:
        error: PerflakeError | None = None
        if not found.rows:
            error = NothingToCompare(found.why_nothing())
        elif gate.fails(found.has_regression, found.may_have_regression):
            what = "got" if found.has_regression else "may be"
            error = Regression(f"Serving {what} slower: {found.headline()}")
        lone = [f"No partner, in {row['side']}: {row['setup']}" for row in found.unpaired]
        unjudged = (
            f"Not judged for want of a partner: {counted(len(lone), 'set-up')}. "
            'show="unpaired" lists them.'
        )
        is_listing = show == "unpaired"
        return cls(
            rows=pl.DataFrame(found.unpaired, UNPAIRED) if is_listing else _verdicts(found),
            headline=found.headline() if found.rows else "",
            notes=[*lone, *found.notes()],
            warnings=[unjudged] if lone and found.rows and not is_listing else [],
            error=error,
            comparison=found,
        )


def _verdicts(found: ServingComparison) -> pl.DataFrame:
    """A figure that moved names the kernels behind it, where both versions have tables."""
    attribution = Attribution(found.snapshot)

    def kernels(row: dict[str, object]) -> str | None:
        if row["verdict"] not in ("slower", "faster"):
            return None
        versions = {"version_before": row["base_version"], "version_after": row["to_version"]}
        return attribution.of(row | versions | {"run_id_after": row["to_run_id"]})

    causes = pl.Series([kernels(row) for row in found.rows], dtype=pl.String)
    return pl.DataFrame(found.rows, ROW).with_columns(kernels=causes)
