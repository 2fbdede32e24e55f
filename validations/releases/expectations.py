"""What a candidate release must look like as a whole, checked by Great Expectations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from perflake.validations.releases import judge
from perflake.validations.releases.summaries import Summaries
from perflake.warehouse.releases.derive import Candidate
from perflake.warehouse.words import first_few

_MOST_QUOTED = 3


@dataclass(frozen=True)
class Expectation:
    name: str
    description: str
    summary: Callable[[Summaries], pl.DataFrame]
    low: float | None = None
    high: float | None = None
    blocking: bool = True
    of_revisions: bool = False
    """Whether it compares a source with what it was. Such a change can be forced."""


EXPECTATIONS = (
    Expectation(
        "rows_accounted_for",
        "Every row of every file is loaded or quarantined.",
        Summaries.unaccounted_rows,
        low=0,
        high=0,
    ),
    Expectation(
        "rows_stored",
        "Each kernel table's files hold as many rows as its datasets list.",
        Summaries.unstored_rows,
        low=0,
        high=0,
    ),
    Expectation(
        "references_resolve",
        "Every file_id, dataset_id and run_id refers to something.",
        Summaries.dangling_references,
        high=0,
    ),
    Expectation(
        "ids_unique", "No two files, datasets or runs share an id.", Summaries.repeated_ids, high=0
    ),
    Expectation(
        "no_sudden_loss",
        "What a source revises keeps at least half of its shapes or runs.",
        Summaries.share_kept_by_source,
        low=0.5,
        of_revisions=True,
    ),
    Expectation(
        "no_change_of_unit",
        "A revised dataset's median latency moves by less than 100x.",
        Summaries.latency_shift,
        low=0.01,
        high=100,
        of_revisions=True,
    ),
    Expectation(
        "datasets_keep_their_shapes",
        "Each revised dataset keeps at least 90% of its shapes.",
        Summaries.share_kept_by_dataset,
        low=0.9,
        blocking=False,
        of_revisions=True,
    ),
    Expectation(
        "latencies_plausible",
        "A dataset's median latency is between 0.2 microseconds and 1 second.",
        Summaries.median_latency,
        low=0.0002,
        high=1000,
        blocking=False,
    ),
    Expectation(
        "few_errors",
        "At most a tenth of a dataset's rows have an error-level flag.",
        Summaries.error_share,
        high=0.1,
        blocking=False,
    ),
    Expectation(
        "few_quarantined",
        "At most a tenth of a file's rows are quarantined.",
        Summaries.quarantined_share,
        high=0.1,
        blocking=False,
    ),
)


class Unexpected(NamedTuple):
    """A row of a summary that failed its expectation."""

    source: str | None
    words: str
    relations: Sequence[str]
    is_new: bool
    is_forced: bool


@dataclass(frozen=True)
class Result:
    expectation: Expectation
    checked: int
    unexpected: tuple[Unexpected, ...]

    @property
    def blocks(self) -> list[Unexpected]:
        return [one for one in self.unexpected if self.expectation.blocking and not one.is_forced]

    def entry(self) -> dict[str, Any]:
        """For journal.expectations, which tells only of what the candidate brings."""
        new = [one.words for one in self.unexpected if one.is_new]
        return {
            "expectation": self.expectation.name,
            "success": not new,
            "blocking": bool(self.blocks) if new else self.expectation.blocking,
            "checked": self.checked,
            "unexpected": len(new),
            "explanation": first_few(new, _MOST_QUOTED) or None,
        }


def evaluate(candidate: Candidate, forces: Callable[[str | None], bool]) -> list[Result]:
    """`forces` says for which sources a person has overruled what can be forced."""
    summaries = Summaries(candidate)
    frames = {e: e.summary(summaries).sort("words") for e in EXPECTATIONS}
    failed = judge.unexpected(
        {e.name: (frame["value"].to_list(), e.low, e.high) for e, frame in frames.items()}
    )
    results = []
    for expectation, frame in frames.items():
        rows = frame.select("source", "words", "relations", "is_new")[failed[expectation.name]]
        unexpected = (
            Unexpected(
                source, words, relations, is_new, expectation.of_revisions and forces(source)
            )
            for source, words, relations, is_new in rows.rows()
        )
        results.append(Result(expectation, int(frame["is_new"].sum()), tuple(unexpected)))
    return results
