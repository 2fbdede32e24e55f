"""The configured sources as Dagster assets, each with its freshness check."""

from datetime import datetime, timedelta
from itertools import pairwise

import dagster as dg
from croniter import croniter

from perflake.assets.fetch.request import without_secrets
from perflake.assets.specs import source_key
from perflake.warehouse import settings
from perflake.warehouse.settings import Source

# A source is stale once two of its ticks have passed without a fetch, and an hour for the run.
_MISSED_TICKS = 2
_SLACK = timedelta(hours=1)


def source_spec(name: str, source: Source) -> dg.AssetSpec:
    window = _fresh_within(source)
    return dg.AssetSpec(
        source_key(name),
        description=_description(source),
        group_name="sources",
        metadata={"schedule": source.schedule or "none", "retries": source.retries},
        freshness_policy=dg.FreshnessPolicy.time_window(window) if window else None,
    )


def _description(source: Source) -> str:
    match source:
        case settings.BundledSource():
            return "The five reference sources that ship with perflake."
        case settings.SweepsSource():
            return "What the sweep job has measured."
        case settings.InboxSource():
            return "Files that are put in the lake's inbox folder."
        case settings.FolderSource():
            return f"The files at `{source.path}`."
        case settings.HttpSource():
            return f"The file at `{without_secrets(source.url)}`."
        case settings.GitSource():
            return f"`{source.ref}` of the git repository `{without_secrets(source.url)}`."
        case settings.PackageSource():
            return f"The data in the newest usable wheel of `{source.requirement}`."


def _fresh_within(source: Source) -> timedelta | None:
    if source.fresh_within_hours:
        return max(timedelta(hours=source.fresh_within_hours), timedelta(minutes=1))
    if not (source.schedule and source.enabled):
        return None
    # The longest gap within a week and a bit, or else between the first few ticks.
    start = datetime(2024, 1, 1)
    ticks, longest = croniter(source.schedule, start).all_next(datetime), timedelta()
    for count, (tick, later) in enumerate(pairwise(ticks)):
        longest = max(longest, later - tick)
        if count > 2 and later - start > timedelta(days=8):
            break
    return _MISSED_TICKS * longest + _SLACK
