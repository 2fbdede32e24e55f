"""What a candidate release must look like as a whole, checked by Great Expectations.

Great Expectations takes seconds to import, so it is imported only when there is a candidate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.validations.releases.summaries import Summaries

_MOST_QUOTED = 3


@dataclass(frozen=True)
class Expectation:
    name: str
    description: str
    summary: Callable[[Summaries], pl.DataFrame]
    low: float | None = None
    high: float | None = None
    blocking: bool = True
    can_be_forced: bool = False
    """Whether the data may really be so, and a person may overrule it."""


EXPECTATIONS = (
    Expectation(
        "rows_accounted_for",
        "Every row of every file is loaded or quarantined.",
        *(Summaries.unaccounted_rows, 0, 0),
    ),
    Expectation(
        "rows_stored",
        "Each kernel table's files hold as many rows as its datasets list.",
        *(Summaries.unstored_rows, 0, 0),
    ),
    Expectation(
        "references_resolve",
        "Every file_id, dataset_id and run_id refers to something.",
        *(Summaries.dangling_references, 0, 0),
    ),
    Expectation(
        "ids_unique", "No two files, datasets or runs share an id.", Summaries.repeated_ids, 0, 0
    ),
    Expectation(
        "no_sudden_loss",
        "What a source revises keeps at least half of its shapes or runs.",
        Summaries.share_kept_by_source,
        low=0.5,
        can_be_forced=True,
    ),
    Expectation(
        "no_change_of_unit",
        "A revised dataset's median latency moves by less than 100x.",
        *(Summaries.latency_shift, 0.01, 100),
        can_be_forced=True,
    ),
    Expectation(
        "datasets_keep_their_shapes",
        "Each revised dataset keeps at least 90% of its shapes.",
        Summaries.share_kept_by_dataset,
        low=0.9,
        blocking=False,
    ),
    Expectation(
        "latencies_plausible",
        "A new dataset's median latency is between 0.2 microseconds and 1 second.",
        *(Summaries.median_latency, 0.0002, 1000),
        blocking=False,
    ),
    Expectation(
        "few_errors",
        "At most a tenth of a new dataset's rows have an error-level flag.",
        Summaries.error_share,
        high=0.1,
        blocking=False,
    ),
    Expectation(
        "few_quarantined",
        "At most a tenth of a new file's rows are quarantined.",
        Summaries.quarantined_share,
        high=0.1,
        blocking=False,
    ),
)


@dataclass(frozen=True)
class Result:
    expectation: Expectation
    blocking: bool
    checked: int
    unexpected: tuple[tuple[str | None, str], ...]
    """The source to blame, if there is one, and the words, for each failure."""

    @property
    def success(self) -> bool:
        return not self.unexpected

    @property
    def blocks(self) -> bool:
        return self.blocking and not self.success

    @property
    def explanation(self) -> str | None:
        quoted = [words for _, words in self.unexpected[:_MOST_QUOTED]]
        if more := len(self.unexpected) - len(quoted):
            quoted.append(f"And {more} more.")
        return " ".join(quoted) or None

    def entry(self) -> dict[str, Any]:
        """For journal.expectations."""
        return {
            "expectation": self.expectation.name,
            "unexpected": len(self.unexpected),
            **{
                key: getattr(self, key) for key in ("success", "blocking", "checked", "explanation")
            },
        }


def evaluate(summaries: Summaries, force: bool = False) -> list[Result]:
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig
    from great_expectations.expectations.core.expect_column_values_to_be_between import (
        ExpectColumnValuesToBeBetween,
    )

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("candidate").add_dataframe_asset("summaries")

    # One batch with a column per expectation. A row is NULL in the others, which they pass over.
    frames = [e.summary(summaries).rename({"value": e.name}) for e in EXPECTATIONS]
    table = pl.concat(frames, how="diagonal")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch(
        {"dataframe": table.to_pandas()}
    )
    suite = gx.ExpectationSuite(
        name="candidate_release",
        expectations=[
            ExpectColumnValuesToBeBetween(column=e.name, min_value=e.low, max_value=e.high)
            for e in EXPECTATIONS
        ],
    )
    outcomes = {
        outcome.expectation_config.kwargs["column"]: outcome
        for outcome in batch.validate(suite, result_format="COMPLETE").results
        if outcome.expectation_config
    }

    results = []
    for expectation, frame in zip(EXPECTATIONS, frames, strict=True):
        outcome = outcomes[expectation.name]
        failed = outcome.result.get("unexpected_index_list") or []
        unexpected = (
            table[[int(index) for index in failed]].select("source", "words").rows()
            if failed
            else []
        )
        if not outcome.success and not failed:  # it reports its own crash as a failure
            unexpected = [(None, f"Great Expectations could not run: {outcome.exception_info}")]
        blocking = expectation.blocking and not (force and expectation.can_be_forced)
        results.append(Result(expectation, blocking, frame.height, tuple(unexpected)))
    return results
