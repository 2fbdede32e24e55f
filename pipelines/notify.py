"""Telling a webhook. The payload's `text` is what Slack and its kin show; the rest is for programs.

Each function returns what went wrong, if anything: a dead webhook must not fail an ingest.
"""

import os
from typing import Any

import httpx
import polars as pl
import tenacity

from perflake.assets.report import Report
from perflake.warehouse.settings import Settings
from perflake.warehouse.words import counted

_TIMEOUT_S = 10
_MOST_LINES = 10


def about_failure(settings: Settings, failures: list[str], run_id: str | None) -> str | None:
    lines = ["A perflake run failed.", *failures]
    return _post(settings, lines, event="failure", failures=failures[:100], dagster_run_id=run_id)


def about_release(settings: Settings, report: Report, run_id: str | None) -> str | None:
    """Only a release that brings new error-level findings or regressions is worth a message."""
    if report.release is None or not (settings.notify.webhook or settings.notify.webhook_env):
        return None
    errors = (
        report.new_findings()
        .filter(severity="error")
        .group_by("check", maintain_order=True)
        .agg(count=pl.len(), example=pl.col("explanation").first())
        .to_dicts()
    )
    regressions = report.regressions()
    if not errors and not regressions:
        return None
    lines = [f"perflake release {report.release.number}. {report.release.message}."]
    lines += (
        f"{counted(e['count'], 'new error')} from {e['check']}: {e['example']}" for e in errors
    )
    lines += (f"Regression: {words}" for words in regressions)
    details = {
        "release": report.release.number,
        "errors": errors,
        "comparisons": report.new_comparisons().head(100).drop("inputs").to_dicts(),
        "dagster_run_id": run_id,
    }
    return _post(settings, lines, event="release", **details)


def _post(settings: Settings, lines: list[str], **details: Any) -> str | None:
    variable = settings.notify.webhook_env
    url = os.environ.get(variable) if variable else settings.notify.webhook
    if not url:
        return f"The webhook was not told: {variable} is not set." if variable else None
    if len(lines) > _MOST_LINES:
        lines = [*lines[:_MOST_LINES], f"And {len(lines) - _MOST_LINES} more."]
    # Slack reads <...> as a link or a mention, and sources' text must stay text.
    text = "\n".join(lines).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    try:
        _send(url, {"text": text, **details})
    except httpx.HTTPStatusError as error:  # their own messages would quote the secret address
        return f"The webhook answered {error.response.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"The webhook could not be reached ({type(error).__name__})."
    return None


@tenacity.retry(
    stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_exponential(0.5), reraise=True
)
def _send(url: str, payload: dict[str, Any]) -> None:
    httpx.post(url, json=payload, timeout=_TIMEOUT_S).raise_for_status()
