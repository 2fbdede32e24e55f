"""The `explain` command."""

import json
from typing import Annotated

import typer

import perflake
from perflake.pipelines.cli.options import (
    PRECISIONS,
    AcceptedTokensOption,
    AtOption,
    ConcurrencyOption,
    DraftTokensOption,
    FormatOption,
    InputTokensOption,
    LakeOption,
    ModelArgument,
    OutputTokensOption,
    TpOption,
    ranged,
)
from perflake.pipelines.cli.output import Format, harmless, print_records, rounded, tell

app = typer.Typer()

_IN_A_TABLE = ("phase", "op", "time_ms", "share", "calls", "roofline_fraction", "basis", "dataset")


@app.command()
def explain(
    model: ModelArgument,
    on: Annotated[str, typer.Option(metavar="TARGET", help="hardware/framework[/version].")],
    tp: TpOption = 1,
    concurrency: ConcurrencyOption = 16,
    input_tokens: InputTokensOption = 1024,
    output_tokens: OutputTokensOption = 1024,
    precision: Annotated[
        str | None,
        typer.Option(help=f"Of the weights: {PRECISIONS}. Default: the checkpoint's own."),
    ] = None,
    kv_dtype: Annotated[
        str | None, typer.Option(help="bf16 or fp8. Default: bf16, unless the checkpoint says fp8.")
    ] = None,
    ep: Annotated[int, ranged("ep", "Ways that the same GPUs split the experts.")] = 1,
    attention_dp: Annotated[
        bool, typer.Option("--attention-dp", help="Each of those GPUs has requests of its own.")
    ] = False,
    pp: Annotated[int, ranged("pp", "Pipeline stages, each with --tp GPUs.")] = 1,
    workers: Annotated[int, ranged("workers", "Copies that share the requests.")] = 1,
    prefill_gpus: Annotated[
        int | None,
        ranged(
            "prefill_gpus", "GPUs of a prefill worker. The options above then describe decoding."
        ),
    ] = None,
    prefill_ep: Annotated[int | None, ranged("prefill_ep", "As --ep, for prefill.")] = None,
    prefill_attention_dp: Annotated[
        bool, typer.Option("--prefill-attention-dp", help="As --attention-dp, for prefill.")
    ] = False,
    prefill_workers: Annotated[
        int | None, ranged("prefill_workers", "As --workers, for prefill.")
    ] = None,
    draft_tokens: DraftTokensOption = 0,
    accepted_tokens: AcceptedTokensOption = None,
    vs: Annotated[
        str | None,
        typer.Option(metavar="TARGET", help="Attribute the change to this target to ops."),
    ] = None,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Estimate a model's TTFT and TPOT from kernel tables alone, and show where the time goes."""
    found = perflake.explain.answer(
        model,
        on=on,
        tp=tp,
        concurrency=concurrency,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        precision=precision,
        kv_dtype=kv_dtype,
        ep=ep,
        attention_dp=attention_dp,
        pp=pp,
        workers=workers,
        prefill_gpus=prefill_gpus,
        prefill_ep=prefill_ep,
        prefill_attention_dp=prefill_attention_dp,
        prefill_workers=prefill_workers,
        draft_tokens=draft_tokens,
        accepted_tokens=accepted_tokens,
        vs=vs,
        at=at,
        lake=lake,
        progress=tell,
    )
    rows = found.summary["differences" if found.vs else "ops"]
    if format == Format.JSON:
        print(json.dumps(found.summary, indent=1))
    elif format != Format.TABLE:
        print_records(rows, format)
    else:
        print(*(harmless(side.headline) for side in (found, found.vs) if side), "", sep="\n")
        print_records([*map(rounded, rows)], format, () if found.vs else _IN_A_TABLE, null="")
    for note in found.notes:
        tell(f"Note: {note}")
    for warning in found.warnings:
        tell(f"Warning: {warning}")
