"""The answer of `perflake.ingest`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from perflake.assets.fetch.fetched import Refusal
from perflake.assets.fetch.folder import STILL_WRITTEN
from perflake.assets.release.report import Report
from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.gaps import Gaps
from perflake.warehouse.catalog.relations.serving import CLAIMS
from perflake.warehouse.catalog.relations.tables import QUARANTINE
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import manifests
from perflake.warehouse.words import counted, first_few

BUNDLED = ["bundled"]

_MOST_NAMED = 5
_A_TABLE = re.compile(r"(?i)\.(csv|tsv|xlsx?|parquet)(\.gz)?$")
_OF_A_FILE = (
    "name",
    "format",
    "rows_in",
    "rows_loaded",
    "rows_quarantined",
    "rows_duplicate",
    "source",
    "file_id",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Ingestion(Answer):
    """What an ingest did. It has a row for each file that it took in."""

    release: int | None
    """The number of the release that it published. None if nothing changed."""
    quarantined: pl.DataFrame
    """The rows of its files that were not loaded, each with the reason."""
    findings: pl.DataFrame
    """What is suspicious in the release, and was not in the one before."""
    skipped: list[str]
    """Why each file was passed over that may hold results. Code and prose are not listed."""
    regressions: list[str]
    """Of kernels, from one version to the next."""
    serving_changes: list[str]
    failures: list[str]
    """Each source that failed, file that was refused and check that rejected the data."""
    awaiting_review: int
    """Its claims, which stay out of results until they are accepted."""
    sources: list[str]
    gaps: Gaps | None
    """None for the bundled sources, whose gaps are not the user's to fill."""
    report: Report

    @classmethod
    def of(
        cls, report: Report, sources: list[str], warnings: Sequence[str], how_to_force: str
    ) -> Self:
        """`warnings` are those that the steps gave while they ran."""
        files = report.files()
        is_ours = is_among("file_id", files["file_id"])
        found = cls(
            rows=files.select(_OF_A_FILE),
            headline=_headline(report),
            release=report.release.number if report.release else None,
            quarantined=report.after[QUARANTINE].filter(is_ours),
            findings=report.new_findings(),
            skipped=[_why_skipped(one) for one in report.refusals if _may_be_results(one)],
            regressions=report.regressions(),
            serving_changes=report.serving_changes(_MOST_NAMED),
            failures=[failure.in_words(how_to_force) for failure in report.failures],
            awaiting_review=report.after[CLAIMS].filter(is_ours, status="proposed").height,
            sources=sources,
            gaps=None if sources == BUNDLED else Gaps.of(report),
            report=report,
        )
        found = replace(found, notes=[*found._notes()], warnings=[*warnings, *found._warnings()])
        return replace(found, error=IngestFailed(found)) if found.failures else found

    def _notes(self) -> Iterator[str]:
        if self.findings.height:
            yield f"{counted(self.findings.height, 'new finding')}: see `findings`."
        if self.awaiting_review:
            claims = counted(self.awaiting_review, "claim")
            yield f"{claims} will stay out of results until `perflake review`."
        yield from self.gaps.of_inferred() if self.gaps else ()

    def _warnings(self) -> Iterator[str]:
        if self.quarantined.height:
            yield f"Quarantined {counted(self.quarantined.height, 'row')}: `quarantined` says why."
        for title, lines in (
            ("Skipped", self.skipped),
            ("Regressions", self.regressions),
            ("Serving changes", self.serving_changes),
        ):
            if lines:
                yield f"{title}: {first_few(lines, _MOST_NAMED)}"
        yield from self.report.warnings
        yield from self.gaps.of_missing() if self.gaps else ()


class IngestFailed(PerflakeError):
    """Some data was kept out of the lake. `ingestion` says what was published all the same."""

    def __init__(self, ingestion: Ingestion) -> None:
        super().__init__("\n".join([*ingestion.failures, ingestion.headline]))
        self.ingestion = ingestion


def _headline(report: Report) -> str:
    if report.release:
        return f"Published release {report.release.number}. {report.release.message}."
    if not (newest := manifests.newest_number(report.lake)):
        return "Nothing was published."
    held = f" ({counted(report.unchanged, 'file')} already in the lake)" if report.unchanged else ""
    return f"Nothing changed{held}. Release {newest} is still the newest."


def _may_be_results(file: Refusal) -> bool:
    return file.skipped and bool(_A_TABLE.search(file.label) or file.reason == STILL_WRITTEN)


def _why_skipped(file: Refusal) -> str:
    return f"{file.label}: {file.reason.partition('. perflake reads')[0]}"
