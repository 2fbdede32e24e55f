"""The `predict` command."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import perflake
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption, use_one_blas_thread
from perflake.pipelines.cli.output import (
    MOST_TABLE_ROWS,
    Format,
    harmless,
    print_frame,
    print_records,
    rounded,
    tell,
)

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()

_NOT_IN_A_TABLE = ("output_throughput", "queued_requests", "nearest_setup")


@app.command()
def predict(
    setups: Annotated[Path, typer.Argument(metavar="SETUPS.csv", help="A row for each set-up.")],
    kernels_only: Annotated[
        bool, typer.Option("--kernels-only", help="Do not correct the estimates by measured runs.")
    ] = False,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Estimate the mean TTFT and TPOT of set-ups, with 90% intervals.

    The file has the columns model, hardware, framework, precision, gpus, concurrency, input_tokens
    and output_tokens. It may have framework_version, kv_precision, ep, attention_dp, pp,
    draft_tokens, accepted_tokens and workers; and prefill_gpus, prefill_ep, prefill_attention_dp
    and prefill_workers. A row that gets no estimate gets a reason.
    """
    use_one_blas_thread()
    found = perflake.predict.answer(
        setups, kernels_only=kernels_only, at=at, lake=lake, progress=tell
    )
    if format == Format.TABLE:
        _print_table(found.rows)
    else:
        print_frame(found.rows, format)
    tell(found.headline)
    for warning in found.unused_columns:
        tell(f"Warning: {warning}")


def _print_table(found: "pl.DataFrame") -> None:
    """Sentences are too long for a cell, so each stands once below it, under a number."""
    notes: dict[str, int] = {}
    rows = [rounded(row) for row in found.head(MOST_TABLE_ROWS + 1).to_dicts()]
    for row, name in product(rows[:MOST_TABLE_ROWS], ("basis", "reason")):
        row[name] = row[name] and f"[{notes.setdefault(row[name], len(notes) + 1)}]"
    shown = [name for name in found.columns if found[name].count() and name not in _NOT_IN_A_TABLE]
    print_records(rows, Format.TABLE, shown, null="")
    print("", *(f"[{number}] {harmless(words)}" for words, number in notes.items()), sep="\n")
