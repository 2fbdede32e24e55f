"""The nodes of the graph from runners and sources to the release, with their versions."""

import dagster as dg

import perflake
from perflake.assets.fetch.addresses import without_secrets
from perflake.assets.fetch.request import AD_HOC
from perflake.assets.stage import recipe
from perflake.warehouse import ids, settings
from perflake.warehouse.settings import Settings, Source

RELEASE = dg.AssetKey("release")


def source_key(owner: str) -> dg.AssetKey:
    return dg.AssetKey(["sources", owner])


def staged_key(owner: str) -> dg.AssetKey:
    return dg.AssetKey(["staged", owner])


def owners(configured: Settings) -> list[str]:
    return [*configured.sources, AD_HOC]


def runner(name: str) -> dg.AssetSpec:
    """It has no step, so that "Materialize all" cannot start a GPU."""
    words = f"What sweeps have measured on the runner {name}. The job `sweep` starts one."
    return dg.AssetSpec(["runners", name], description=words, group_name="sources")


def endpoint(name: str) -> dg.AssetSpec:
    """It has no step, so that "Materialize all" cannot send load."""
    words = f"What has been measured on the endpoint {name}. The job `bench` sends it load."
    return dg.AssetSpec(["endpoints", name], description=words, group_name="sources")


def measurers(configured: Settings) -> dict[str, list[dg.AssetSpec]]:
    """The nodes above perflake's own sources, by the kind of source."""
    return {
        "sweeps": [*map(runner, configured.runners)],
        "endpoints": [*map(endpoint, configured.endpoints)],
    }


def source(owner: str, configured: Settings) -> dg.AssetSpec:
    if owner == AD_HOC:
        words = (
            "The paths and addresses that are not in perflake.toml. Name them, or any configured "
            "source, under `fetched_files` in the Launchpad."
        )
        return dg.AssetSpec(
            source_key(owner), description=words, group_name="sources", code_version="1"
        )
    its = configured.sources[owner]
    window = its.fresh_within
    is_off = "" if its.enabled else " It is not enabled, so only the job `ingest` fetches it."
    # Its code version is of the settings that decide which files it gives, and so not of these.
    timing = {"schedule", "enabled", "fresh_within_hours"}
    timing |= {"retries", "retry_wait_s", "timeout_s", "pause_s"}
    return dg.AssetSpec(
        source_key(owner),
        description=_description(its) + is_off,
        deps=[one.key for one in measurers(configured).get(its.kind, ())],
        group_name="sources",
        code_version=ids.digest(its.model_dump(exclude=timing)),
        metadata={"schedule": its.schedule or "none", "retries": its.retries},
        freshness_policy=dg.FreshnessPolicy.time_window(window) if window else None,
    )


def staged(owner: str, configured: Settings) -> dg.AssetSpec:
    return dg.AssetSpec(
        staged_key(owner),
        description="The source's files, read into rows and validated, but not yet published.",
        deps=[source_key(owner)],
        group_name="staged",
        kinds={"polars", "pandera"},
        code_version=ids.digest(recipe.code_version(), configured.hardware, configured.aliases),
    )


def release(configured: Settings) -> dg.AssetSpec:
    catalog = (configured.hardware, configured.aliases, configured.prices)
    return dg.AssetSpec(
        RELEASE,
        description="The last release and what is staged, checked as a whole and then committed. "
        "Its data version is its number.",
        deps=map(staged_key, owners(configured)),
        group_name="release",
        kinds={"greatexpectations", "deltalake", "duckdb"},
        code_version=ids.digest(perflake.__version__, *catalog),
    )


def _description(source: Source) -> str:
    match source:
        case settings.BundledSource():
            return "The five reference sources that ship with perflake."
        case settings.SweepsSource():
            return "What the sweep job has measured."
        case settings.EndpointsSource():
            return "What the bench job has measured."
        case settings.InboxSource():
            return "Files that are put in the lake's inbox folder."
        case settings.FolderSource():
            return f"The files at `{source.path}`."
        case settings.HttpSource():
            return f"The file at `{without_secrets(source.url)}`."
        case settings.PublicSource():
            terms = f"{source.credit} ({source.licence or 'no licence stated'})"
            return f"What is published at `{without_secrets(source.url)}` by {terms}."
        case settings.GitSource():
            return f"`{source.ref}` of the git repository `{without_secrets(source.url)}`."
        case settings.PackageSource():
            return f"The data in the newest usable wheel of `{source.requirement}`."
