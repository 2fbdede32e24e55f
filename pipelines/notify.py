"""Telling a webhook. Slack shows its `text`, Discord its `content`, and the rest is for programs.

Each `about_` function returns what went wrong, if anything: a dead webhook must not fail an ingest.
"""

import html
import os
import re
from typing import Any

import dagster as dg
import httpx
import polars as pl
import tenacity

from perflake.assets.defs.run import RELEASE_OP, RESOURCES
from perflake.assets.release.report import Report
from perflake.validations import failing_checks
from perflake.warehouse import settings as settings_file
from perflake.warehouse.exports import plain
from perflake.warehouse.settings import Settings
from perflake.warehouse.words import counted

_TIMEOUT_S = 10
_MOST_LINES = 10
_DISCORD_CHARACTERS = 2000


@dg.failure_hook(required_resource_keys=RESOURCES)
def on_failure(context: dg.HookContext) -> None:
    lake, error = context.resources.lake, context.op_exception
    failures = [
        failed.in_words(context.resources.caller.how_to_force)
        for failed in failing_checks.of_run(lake, context.run_id)
    ]
    if not (failures and isinstance(error, dg.Failure)):
        failures.append(f"{context.op.name} failed: {error}")
    _warn(context, about_failure(settings_file.load(lake), failures, context.run_id))
    _after_step(context)


@dg.success_hook(required_resource_keys=RESOURCES)
def on_success(context: dg.HookContext) -> None:
    _after_step(context)


HOOKS = {on_failure, on_success}


def _after_step(context: dg.HookContext) -> None:
    """The release step may have published, whether or not it failed afterwards."""
    lake = context.resources.lake
    if context.op.name == RELEASE_OP:
        report = Report.of(lake, context.run_id)
        _warn(context, about_release(settings_file.load(lake), report, context.run_id))


def _warn(context: dg.HookContext, problem: str | None) -> None:
    if problem:
        context.log.warning(problem)
        context.resources.caller.progress.warn(problem)


def about_failure(settings: Settings, failures: list[str], run_id: str | None) -> str | None:
    lines = ["A perflake run failed.", *failures]
    return _post(settings, lines, event="failure", failures=failures[:100], dagster_run_id=run_id)


def about_release(settings: Settings, report: Report, run_id: str | None) -> str | None:
    """A release is worth a message for new errors, kernel regressions or serving changes."""
    if report.release is None or not (settings.notify.webhook or settings.notify.webhook_env):
        return None
    errors = (
        report.new_findings()
        .filter(severity="error")
        .group_by("check", maintain_order=True)
        .agg(count=pl.len(), example=pl.col("explanation").first())
        .to_dicts()
    )
    regressions, changes = report.regressions(), report.serving_changes(_MOST_LINES)
    if not (errors or regressions or changes):
        return None
    lines = [f"perflake release {report.release.number}. {report.release.message}."]
    lines += changes
    lines += (
        f"{counted(e['count'], 'new error')} from {e['check']}: {e['example']}" for e in errors
    )
    lines += (f"Regression: {words}" for words in regressions)
    details = {
        "release": report.release.number,
        "errors": errors,
        "comparisons": report.new_comparisons().head(100).drop("inputs").to_dicts(),
        "changes": plain(report.new_changes.head(100).to_dicts()),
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
    text = "\n".join(lines)
    try:
        _send(url, _for_slack(text) | _for_discord(text) | details)
    except httpx.HTTPStatusError as error:  # their own messages would quote the secret address
        return f"The webhook answered {error.response.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"The webhook could not be reached ({type(error).__name__})."
    return None


def _for_slack(text: str) -> dict[str, Any]:
    """Slack reads <...> as a link or a mention, and sources' text must stay text."""
    return {"text": html.escape(text, quote=False)}


def _for_discord(text: str) -> dict[str, Any]:
    """A code block has no Markdown, and a zero-width space keeps backticks from ending it."""
    block = "```\n{}\n```"
    text = re.sub("`(?=`)", "`\N{ZERO WIDTH SPACE}", text)
    # An emoji may count as two characters, so the length is taken in UTF-16.
    encoded, room = text.encode("utf-16-le"), 2 * (_DISCORD_CHARACTERS - len(block.format("")))
    if len(encoded) > room:
        text = encoded[: room - 2].decode("utf-16-le", errors="ignore") + "…"
    return {"content": block.format(text), "allowed_mentions": {"parse": []}}


@tenacity.retry(
    stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_exponential(0.5), reraise=True
)
def _send(url: str, payload: dict[str, Any]) -> None:
    httpx.post(url, json=payload, timeout=_TIMEOUT_S).raise_for_status()
