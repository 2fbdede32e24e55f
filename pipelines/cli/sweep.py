"""The `sweep` command."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perflake.pipelines.cli.options import (
    ConcurrencyOption,
    FormatOption,
    InputTokensOption,
    LakeOption,
    OutputTokensOption,
    PrecisionOption,
    TpOption,
)
from perflake.pipelines.cli.output import Format, print_records, print_rows, tell
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.storage.lake import Lake

if TYPE_CHECKING:
    from perflake.pipelines.sweeps.spec import Spec
    from perflake.warehouse.settings import Settings

app = typer.Typer()


class Device(StrEnum):
    CUDA = "cuda"
    CPU = "cpu"


@app.command()
def sweep(
    op: Annotated[
        str | None, typer.Argument(help="gemm, context_attention or generation_attention.")
    ] = None,
    runner: Annotated[
        str, typer.Option(metavar="NAME", help="A runner from perflake.toml.")
    ] = "local",
    device: Annotated[
        Device | None, typer.Option(help="Default: the runner's, which is cuda unless set.")
    ] = None,
    shapes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with the op's shape columns.")
    ] = None,
    plan: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="grid (the default), smoke, dataset, sparse, model, suspects, gaps or doubts.",
        ),
    ] = None,
    of: Annotated[
        str | None,
        typer.Option(
            metavar="TARGET", help="Whose shapes, suspects or gaps: a target or dataset_id."
        ),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop after this long.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="For a model plan: a name, or a config.json.")
    ] = None,
    tp: TpOption = 1,
    concurrency: ConcurrencyOption = 16,
    input_tokens: InputTokensOption = 1024,
    output_tokens: OutputTokensOption = 1024,
    precision: PrecisionOption = "bf16",
    most_shapes: Annotated[
        int | None, typer.Option(help="For a sparse plan. Default: a twentieth of the grid.")
    ] = None,
    target_error: Annotated[
        float, typer.Option(metavar="PERCENT", help="A sparse plan stops at this median error.")
    ] = 3,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="A shape that takes longer has hung.")
    ] = 120,
    cold_cache: Annotated[
        bool, typer.Option("--cold-cache", help="Flush the cache before each call.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not resume a partial sweep.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the count and the expected time.")
    ] = False,
    doctor: Annotated[
        bool, typer.Option("--doctor", help="Check the runner, and say what to mend.")
    ] = False,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Measure kernels on a runner and ingest the results. A rerun measures only what is missing."""
    from pydantic import ValidationError

    from perflake.pipelines.sweeps.spec import Spec
    from perflake.warehouse import settings as settings_file

    if (shapes and plan) or not (op or doctor):
        raise UsageError("Name an op, and give at most one of --shapes and --plan.")
    settings = settings_file.load(Lake.locate(lake))
    fields = {
        "op": op or "gemm",
        "runner": runner,
        "of": of,
        "budget_s": budget,
        "timeout_s": timeout,
        "model": model and (str(Path(model).resolve()) if Path(model).exists() else model),
        "tp": tp,
        "concurrency": concurrency,
        "precision": precision,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "most_shapes": most_shapes,
        "target_error_pct": target_error,
        "device": str(device or settings.runner(runner).device),
        "fresh": fresh,
        "cold_cache": cold_cache,
    }
    fields |= (
        {"plan": "file", "shapes_file": str(shapes.resolve())}
        if shapes
        else {"plan": plan or ("model" if model else "grid")}
    )
    try:
        spec = Spec.model_validate(fields)
    except ValidationError as error:
        raise UsageError(settings_file.problems(error)) from None

    if doctor:
        _doctor(settings, spec, format)
    elif dry_run:
        _dry_run(Lake.locate(lake), settings, spec, format)
    else:
        _run(Lake.create(lake), settings, spec, format)


def _doctor(settings: "Settings", spec: "Spec", format: Format) -> None:
    from perflake.pipelines.sweeps.doctor import examine

    checks = examine(settings, spec)
    print_records(checks, format)
    if not all(check["ok"] for check in checks):
        raise typer.Exit(1)


def _dry_run(lake: Lake, settings: "Settings", spec: "Spec", format: Format) -> None:
    from perflake.pipelines.sweeps import plans
    from perflake.pipelines.sweeps.sweep import Sweep
    from perflake.warehouse.snapshot import Snapshot

    settings.runner(spec.runner)
    plan = plans.make(Snapshot.newest(lake), settings, spec)
    missing = list(Sweep.for_plan(lake, spec, plan).missing().values())
    seconds = round(plans.expected_seconds(spec, missing))
    row = {
        "op": spec.op,
        "planned": len(plan.shapes),
        "to_measure": len(missing),
        "expected_s": seconds,
    }
    print_records([row], format)
    tell(f"The time is a rough estimate for one {spec.device} device. Nothing was measured.")


def _run(lake: Lake, settings: "Settings", spec: "Spec", format: Format) -> None:
    from perflake.assets.defs.run import Caller
    from perflake.pipelines import launch, project
    from perflake.pipelines.cli.summary import Bars
    from perflake.pipelines.sweeps import job
    from perflake.warehouse.snapshot import Snapshot

    definitions = project.build(lake, settings, Caller(Bars(), how_to_force=launch.HOW_TO_FORCE))
    finished = launch.execute(
        lake, definitions.resolve_job_def(job.sweep.name), job.config_of(spec)
    )
    columns = ("sweep_id", "status", "planned", "measured", "skipped", "failed", "pending")
    query = f"select {', '.join(columns)} from sweeps.status where dagster_run_id = $run"
    print_rows(
        columns, Snapshot.open(lake.address).frame(query, run=finished.run_id).rows(), format
    )
    if finished.failure:
        raise PerflakeError(finished.failure)
