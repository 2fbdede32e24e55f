"""The `bench` command."""

import signal
from typing import Annotated

import typer

from perflake.pipelines.api.arguments import pairs
from perflake.pipelines.cli.options import FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, rounded
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.storage.lake import Lake

app = typer.Typer()

_POINTS = """
    select concurrency, requests, failed_requests, input_tokens, output_tokens,
        ttft_median_ms, ttft_p99_ms, tpot_median_ms, tpot_p99_ms, output_throughput,
        model, framework, framework_version, run_id
    from serving.results
    where source = $source and contains(file_name, $folder)
    order by concurrency, file_name
"""


@app.command()
def bench(
    endpoint: Annotated[
        str, typer.Argument(metavar="URL", help="A server's address, or a name from perflake.toml.")
    ],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the server's only one.")
    ] = None,
    concurrency: Annotated[
        str | None, typer.Option(metavar="N,N", help="A point for each. Default: 1,4,16.")
    ] = None,
    input_tokens: Annotated[int | None, typer.Option(help="Of each prompt. Default: 1024.")] = None,
    output_tokens: Annotated[int | None, typer.Option(help="Of each answer. Default: 256.")] = None,
    requests: Annotated[
        int | None, typer.Option(help="For each point. Default: 5 x its concurrency, at least 10.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(help="Times that each point is measured. Default: 1.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The longest wait for a token. Default: 300."),
    ] = None,
    api_key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="The variable that holds the key.")
    ] = None,
    supplied: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="What a server cannot tell, such as hardware=h200."
        ),
    ] = None,
    override: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Correct what the server tells.")
    ] = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Measure an OpenAI-compatible server with GuideLLM, and ingest the result.

    Points that have finished are kept if it is interrupted.
    """
    from perflake.assets.defs.run import Caller
    from perflake.pipelines import launch, project
    from perflake.pipelines.cli.summary import Bars
    from perflake.pipelines.endpoints import guidellm, job, measurement
    from perflake.warehouse import settings as settings_file
    from perflake.warehouse.built_in_sources import ENDPOINTS
    from perflake.warehouse.snapshot import Snapshot

    config = job.BenchConfig(
        endpoint=endpoint,
        model=model,
        concurrency=_numbers(concurrency) if concurrency is not None else None,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        requests=requests,
        repeats=repeats,
        timeout_s=timeout,
        supplied=pairs(supplied),
        override=pairs(override),
    )
    caller = Caller(Bars(), how_to_force=launch.HOW_TO_FORCE, api_key_env=api_key_env)
    settings = settings_file.load(Lake.locate(lake))
    job.endpoint_of(settings, config, caller)  # Before a secret could reach the run's history.
    guidellm.require()

    opened = Lake.create(lake)
    definition = project.build(opened, settings, caller).resolve_job_def(job.bench.name)
    # CI cancels a job with SIGTERM.
    before = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        finished = launch.execute(opened, definition, job.config_of(config), keeps_output=False)
    finally:
        signal.signal(signal.SIGTERM, before)
    if (snapshot := Snapshot.newest(opened)).release.number:
        mark = measurement.mark_of(finished.run_id)
        if points := snapshot.frame(_POINTS, source=ENDPOINTS, folder=mark).to_dicts():
            print_records([*map(rounded, points)] if format.is_for_people else points, format)
    if finished.failure:
        raise PerflakeError(finished.failure)


def _numbers(listed: str) -> list[int]:
    try:
        return [int(word) for word in listed.split(",")]
    except ValueError:
        raise UsageError(f"--concurrency takes numbers such as 1,4,16, not {listed!r}.") from None
