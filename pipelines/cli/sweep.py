"""The `sweep` command."""

from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
from perflake.warehouse.words import counted

if TYPE_CHECKING:
    from perflake.pipelines.sweeps.providers import Provider
    from perflake.pipelines.sweeps.spec import Spec
    from perflake.warehouse.settings import Settings

app = typer.Typer()

_COUNTS = ("sweep_id", "status", "planned", "measured", "skipped", "failed", "pending")


class Device(StrEnum):
    CUDA = "cuda"
    CPU = "cpu"


@app.command()
def sweep(
    op: Annotated[
        str | None,
        typer.Argument(
            help="gemm, context_attention, generation_attention, context_mla, generation_mla, moe "
            "or nccl. With --model, the default is all that it needs."
        ),
    ] = None,
    provider: Annotated[
        str,
        typer.Option(metavar="NAME|FILE.py", help="Whose kernels: torch, or a file with your own."),
    ] = "torch",
    provider_version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Of a provider file. Default: its hash.")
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
            metavar="TARGET",
            help="Whose shapes, suspects or gaps, or whose tables a model plan adds to.",
        ),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop after this long.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="For a model plan: a name, or a config.json.")
    ] = None,
    tp: TpOption = 1,
    ep: Annotated[int, typer.Option(min=1, help="How many ways those GPUs split the experts.")] = 1,
    attention_dp: Annotated[
        bool, typer.Option("--attention-dp", help="Each of them attends to requests of its own.")
    ] = False,
    dense: Annotated[
        bool, typer.Option("--dense", help="A model plan takes twice as many sizes.")
    ] = False,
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
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Resume no partial sweep, and leave out no shape.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the count and the expected time.")
    ] = False,
    list_shapes: Annotated[
        bool, typer.Option("--list", help="Like --dry-run, but print the shapes.")
    ] = False,
    doctor: Annotated[
        bool, typer.Option("--doctor", help="Check the runner, and say what to mend.")
    ] = False,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Measure kernels on a runner and ingest the results. A rerun measures only what is missing."""
    from pydantic import ValidationError

    from perflake.pipelines.sweeps import providers
    from perflake.pipelines.sweeps.spec import ALL, Spec
    from perflake.warehouse import settings as settings_file

    if (shapes and plan) or not (op or model or doctor):
        raise UsageError("Name an op or a model, and give at most one of --shapes and --plan.")
    settings = settings_file.load(Lake.locate(lake))
    fields = {
        "op": op or ALL,
        "provider_version": provider_version,
        "runner": runner,
        "of": of,
        "budget_s": budget,
        "timeout_s": timeout,
        "model": model and (str(Path(model).resolve()) if Path(model).exists() else model),
        "tp": tp,
        "ep": ep,
        "attention_dp": attention_dp,
        "dense": dense,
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
        return
    kernels = (
        providers.Provider.of_file(Path(provider), settings.catalog, provider_version)
        if provider.endswith(".py")
        else providers.named(Lake.locate(lake), settings, provider, provider_version)
    )
    spec = spec.model_copy(
        update={"provider": kernels.pinned, "provider_version": kernels.stated_version}
    )
    if dry_run or list_shapes:
        _dry_run(Lake.locate(lake), settings, spec, kernels, list_shapes, format)
    else:
        kernels.keep(created := Lake.create(lake))
        _run(created, settings, spec, format)


def _doctor(settings: "Settings", spec: "Spec", format: Format) -> None:
    from perflake.pipelines.sweeps.doctor import examine

    checks = examine(settings, spec)
    print_records(checks, format)
    if not all(check["ok"] for check in checks):
        raise typer.Exit(1)


def _dry_run(
    lake: Lake,
    settings: "Settings",
    spec: "Spec",
    provider: "Provider",
    list_shapes: bool,
    format: Format,
) -> None:
    from perflake.pipelines.sweeps import pace, plans
    from perflake.pipelines.sweeps.sweep import Sweep
    from perflake.warehouse.snapshot import Snapshot

    settings.runner(spec.runner)
    planned, rows, shapes = plans.make(Snapshot.newest(lake), settings, spec, provider), [], []
    for op, plan in planned.by_op.items():
        left = list(Sweep.for_plan(lake, spec.of_op(op), provider, plan).to_measure().values())
        row: dict[str, Any] = {"op": op, "planned": len(plan.shapes), "to_measure": len(left)}
        row["expected_s"] = round(pace.expected_seconds(spec.of_op(op), left))
        rows.append(row | ({"needed": planned.needed[op]} if planned.needed else {}))
        shapes.append([{"op": op, **shape} for shape in left])
    if not list_shapes:
        print_records(rows, format)
    else:  # A person gets a table for each op, since their columns differ.
        for table in filter(None, shapes) if format.is_for_people else [[*chain(*shapes)]]:
            print_records(table, format, null="")
    for note in planned.notes:
        tell(note)
    count, seconds = (sum(row[name] for row in rows) for name in ("to_measure", "expected_s"))
    time = f"{seconds} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    words = f"{counted(count, 'shape')} would take roughly {time} on one {spec.device} device."
    tell(f"{words} Nothing was measured." if count else "There is no shape to measure.")


def _run(lake: Lake, settings: "Settings", spec: "Spec", format: Format) -> None:
    from perflake.assets.defs.run import Caller
    from perflake.pipelines import launch, project
    from perflake.pipelines.cli.summary import Bars
    from perflake.pipelines.sweeps import job
    from perflake.warehouse.snapshot import Snapshot

    definitions = project.build(lake, settings, Caller(Bars(), how_to_force=launch.HOW_TO_FORCE))
    finished = launch.execute(
        lake, definitions.resolve_job_def(job.sweep.name), job.config_of(spec), keeps_output=False
    )
    # A person has been told the others in sentences.
    more = ("op", "target", "dataset_id", "dagster_run_id", "missing")
    columns = (*_COUNTS, *(more[:1] if format.is_for_people else more))
    query = f"select {', '.join(columns)} from sweeps.status where dagster_run_id = $run order by 1"
    if (rows := Snapshot.open(lake.address).frame(query, run=finished.run_id).rows()) or (
        not format.is_for_people
    ):
        print_rows(columns, rows, format)
        tell(f"Dagster run {finished.run_id}.")
    if finished.failure:
        raise PerflakeError(finished.failure)
