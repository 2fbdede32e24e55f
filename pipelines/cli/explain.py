"""The `explain` command."""

import json
from typing import Annotated, Any

import typer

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
)
from perflake.pipelines.cli.output import Format, harmless, print_records, rounded, tell

app = typer.Typer()

_IN_A_TABLE = ("phase", "op", "time_ms", "share", "calls", "roofline_fraction", "basis", "dataset")


def _count(help: str) -> Any:
    return typer.Option(min=1, max=2**16, help=help)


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
    ep: Annotated[int, _count("Ways that the same GPUs split the experts.")] = 1,
    attention_dp: Annotated[
        bool, typer.Option("--attention-dp", help="Each of those GPUs has requests of its own.")
    ] = False,
    pp: Annotated[int, _count("Pipeline stages, each with --tp GPUs.")] = 1,
    workers: Annotated[int, _count("Copies that share the requests.")] = 1,
    prefill_gpus: Annotated[
        int | None, _count("GPUs of a prefill worker. The options above then describe decoding.")
    ] = None,
    prefill_ep: Annotated[int | None, _count("As --ep, for prefill.")] = None,
    prefill_attention_dp: Annotated[
        bool, typer.Option("--prefill-attention-dp", help="As --attention-dp, for prefill.")
    ] = False,
    prefill_workers: Annotated[int | None, _count("As --workers, for prefill.")] = None,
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
    from perflake.warehouse.models.serving import breakdown
    from perflake.warehouse.models.serving.pricing import Pricer
    from perflake.warehouse.snapshot import Snapshot

    setup = {
        "model": model,
        "precision": precision,
        "kv_precision": kv_dtype,
        "gpus": tp * pp,
        "ep": ep,
        "attention_dp": attention_dp,
        "pp": pp,
        "workers": workers,
        "prefill_gpus": prefill_gpus,
        "prefill_ep": prefill_ep,
        "prefill_attention_dp": prefill_attention_dp,
        "prefill_workers": prefill_workers,
        "draft_tokens": draft_tokens,
        "accepted_tokens": accepted_tokens,
        "concurrency": concurrency,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
    }
    pricer = Pricer(Snapshot.open(lake, at), as_timed=True, say=tell)
    targets = [breakdown.target_named(pricer, written) for written in filter(None, (on, vs))]
    sides = [breakdown.Breakdown.on(pricer, one, setup, reads_files=True) for one in targets]
    found, *others = summaries = [side.summary() for side in sides]
    if others:
        changes = breakdown.differences(*sides)
        warnings = breakdown.method_warnings(changes)
        found = found | {"vs": others[0], "differences": changes, "warnings": warnings}
    rows = found["differences" if others else "ops"]

    if format == Format.JSON:
        print(json.dumps(found, indent=1))
    elif format != Format.TABLE:
        print_records(rows, format)
    else:
        print("\n".join(map(_headline, summaries)), end="\n\n")
        print_records(
            [rounded(row) for row in rows], format, () if others else _IN_A_TABLE, null=""
        )
    for note in dict.fromkeys(note for summary in summaries for note in summary["notes"]):
        tell(f"Note: {note}")
    for warning in found.get("warnings", ()):
        tell(f"Warning: {warning}")


def _headline(found: dict[str, Any]) -> str:
    memory, is_one = found["memory"], found["total_gpus"] == found["tp"]
    usable = f"{memory['usable_gib']:.0f}" if memory["usable_gib"] else "an unknown amount"
    return harmless(
        f"Estimate for {found['model']} on {found['total_gpus']} x {found['target']}"
        f"{'' if is_one else ' as ' + found['workers']}: TTFT "
        f"{found['ttft_ms']:,.0f} ms, TPOT {found['tpot_ms']:.1f} ms, "
        f"{found['output_throughput']:,.0f} output tok/s. Each GPU holds "
        f"{memory['weights_gib']:.1f} GiB of weights and {memory['kv_cache_gib']:.1f} of "
        f"{found['kv_dtype']} KV cache, of {usable} to use."
    )
