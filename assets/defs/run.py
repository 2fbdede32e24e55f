"""What a step knows of its run: who started it, and which sources it is about."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg
from pydantic import Field

from perflake.assets.defs import specs
from perflake.assets.fetch.given import Given
from perflake.assets.fetch.listing import by_key
from perflake.assets.fetch.request import AD_HOC, Request, resolve, spelled_out
from perflake.assets.stage.step import unfinished
from perflake.assets.step import Item, Progress, Step
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.staging import Key

INGEST_JOB = "ingest"
FETCH_OP = "fetched_files"
RELEASE_OP = "candidate_release"
HOW_TO_FORCE = (
    f"launch the job {INGEST_JOB} with this source under {FETCH_OP}, and `force: true` under "
    f"{RELEASE_OP}"
)
RESOURCES = {"lake", "caller"}

Context = dg.AssetExecutionContext | dg.OpExecutionContext


class FetchConfig(dg.Config):
    sources: list[str] = Field(
        default=["bundled"],
        description="Configured names, `public`, paths, URLs, or requirements like "
        "aiconfigurator==0.7.0.",
    )
    supplied: dict[str, str] = Field(
        default={}, description="Context for files that leave it out, such as hardware: h100_sxm."
    )
    override: dict[str, str] = Field(
        default={}, description="Corrections of what the files state, such as gpu_count: '8'."
    )
    map: dict[str, str] = Field(
        default={}, description="The field that a column holds, such as Users: concurrency."
    )


@dataclass(frozen=True)
class Caller:
    """Whoever started the run. The defaults suit the Dagster UI."""

    progress: Progress = field(default_factory=Progress)
    secret_urls: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The real addresses behind those in the run's configuration, which Dagster shows."""
    how_to_force: str = HOW_TO_FORCE
    api_key_env: str | None = None
    """The variable that holds the key of the server that the run measures."""


@dataclass(frozen=True)
class _Logged(Progress):
    """Tells the run's log as well as its caller."""

    context: Context
    shown: Progress

    def track(self, stage: str, items: Sequence[Item]) -> Iterable[Item]:
        return self.shown.track(stage, items)

    def say(self, message: str) -> None:
        self.context.log.info(message)
        self.shown.say(message)

    def warn(self, message: str) -> None:
        self.context.log.warning(message)
        self.shown.warn(message)


def step_of(context: Context) -> Step:
    lake: Lake = context.resources.lake
    caller: Caller = context.resources.caller
    return Step.of(lake, context.run.run_id, _Logged(context, caller.progress))


def includes(context: dg.AssetExecutionContext, key: dg.AssetKey) -> bool:
    """Whether the run, or the run that it re-executes, was launched with an asset."""
    return key in context.job_def.asset_layer.selected_asset_keys


def requests(context: dg.AssetExecutionContext, step: Step) -> list[Request]:
    """The sources in the run's configuration. Every step reads them from there."""
    if not includes(context, specs.source_key(AD_HOC)):
        return []
    run_config: Mapping[str, Any] = context.run.run_config
    written = run_config.get("ops", {}).get(FETCH_OP, {}).get("config", {})
    if "sources" not in written and context.job_name != INGEST_JOB:
        return []  # "Materialize all" fetches the bundled sources through their own asset.
    config, caller = FetchConfig(**written), context.resources.caller
    shown = spelled_out(config.sources, step.settings)
    words = (real for word in shown for real in caller.secret_urls.get(word, [word]))
    given = Given.of(config.supplied, config.override, config.map)
    return [resolve(word, step.lake, step.settings, given) for word in words]


def keys_of(context: dg.AssetExecutionContext, step: Step, owner: str) -> list[Key]:
    """The listings that the step of `staged/<owner>` stages in this run."""
    named = requests(context, step) if owner == AD_HOC else []
    return list(by_key(named)) or unfinished(step.lake, owner)


def staged_owners(context: dg.AssetExecutionContext, step: Step) -> list[str]:
    return [o for o in specs.owners(step.settings) if includes(context, specs.staged_key(o))]
