"""The configured sources as Dagster assets, each with its freshness check."""

import dagster as dg

from perflake.assets.fetch.request import without_secrets
from perflake.assets.specs import source_key
from perflake.warehouse import settings
from perflake.warehouse.settings import Source

# A source is stale once two of its ticks have passed without a fetch, and an hour for the run.


def source_spec(name: str, source: Source) -> dg.AssetSpec:
    window = source.fresh_within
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
