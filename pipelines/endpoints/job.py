"""The bench job: measure an endpoint, then ingest the results as any other source.

It is a job and no asset, so that "Materialize all" never sends load.
"""

from typing import Any

import dagster as dg
from pydantic import Field

from perflake.assets.defs import specs
from perflake.assets.defs.events import elsewhere
from perflake.assets.defs.run import RESOURCES, Caller, step_of
from perflake.assets.fetch.request import AD_HOC
from perflake.pipelines import launch, notify
from perflake.pipelines.endpoints import measurement
from perflake.warehouse.built_in_sources import ENDPOINTS
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.settings import Endpoint, Settings


class BenchConfig(dg.Config):
    """What is left out is the endpoint's own, or the default."""

    endpoint: str = Field(description="The name of one in perflake.toml, or a server's address.")
    model: str | None = Field(default=None, description="Needed if the server has several.")
    concurrency: list[int] | None = Field(default=None, description="A point for each.")
    input_tokens: int | None = None
    output_tokens: int | None = None
    requests: int | None = Field(default=None, description="For each point.")
    repeats: int | None = Field(default=None, description="Times that each point is measured.")
    timeout_s: float | None = Field(default=None, description="The longest wait for a token.")
    supplied: dict[str, str] = Field(default={}, description="Such as hardware: h100_sxm.")
    override: dict[str, str] = Field(default={}, description="Corrects what the server says.")


def endpoint_of(settings: Settings, config: BenchConfig, caller: Caller) -> Endpoint:
    """A run's configuration cannot name a key, or anyone in the UI could have one sent to them."""
    changes = config.model_dump(exclude={"endpoint"}, exclude_none=True)
    changes |= {"api_key_env": caller.api_key_env} if caller.api_key_env else {}
    return settings.endpoint(config.endpoint, changes)


@dg.op(required_resource_keys=RESOURCES)
def measure_endpoint(context: dg.OpExecutionContext, config: BenchConfig) -> None:
    """Measure each concurrency in turn, and ingest the points that finish, whatever ends it."""
    step, caller = step_of(context), context.resources.caller
    name = config.endpoint if config.endpoint in step.settings.endpoints else AD_HOC
    folder, failures = measurement.new_folder(name, context.run_id), []
    try:
        endpoint = endpoint_of(step.settings, config, caller)
        for problem in measurement.measure(step, endpoint, folder):
            failures.append(problem)  # One at a time, so that an error keeps those before it.
    except PerflakeError as error:
        failures.append(str(error))
    except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
        failures.append("It was interrupted. The points that had finished are kept.")

    if points := [*(step.lake.endpoints / folder).glob("*.json")]:
        if name != AD_HOC:
            about = {"points": len(points), "folder": folder}
            context.log_event(elsewhere(context.instance, specs.endpoint(name), folder, about))
        report = launch.ingest(step.lake, [ENDPOINTS], progress=caller.progress)
        failures += (failed.in_words(caller.how_to_force) for failed in report.failures)
        if report.release:
            for line in (*report.serving_changes(5), f"Published release {report.release.number}."):
                step.progress.warn(line)
    if failures:
        raise dg.Failure("\n".join(failures), allow_retries=False)


@dg.job(hooks=notify.HOOKS, description="Send load to a server, and ingest the results.")
def bench() -> None:
    measure_endpoint()


def config_of(config: BenchConfig) -> dict[str, Any]:
    return {"ops": {measure_endpoint.name: {"config": config.model_dump(exclude_defaults=True)}}}
