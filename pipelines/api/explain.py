"""`perflake.explain`."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import At, PathLike, Say, quiet
from perflake.pipelines.api.function import returns_answer
from perflake.warehouse.models.serving import breakdown
from perflake.warehouse.models.serving.breakdown import Breakdown
from perflake.warehouse.models.serving.pricing import Pricer
from perflake.warehouse.snapshot import Snapshot

_OP = pl.Schema(
    {
        **dict.fromkeys(("phase", "op"), pl.String()),
        **dict.fromkeys(("time_ms", "share"), pl.Float64()),
        "calls": pl.Int64(),
        "dtype": pl.String(),
        "roofline_fraction": pl.Float64(),
        **dict.fromkeys(("basis", "dataset", "dataset_id", "timing_method", "shape"), pl.String()),
    }
)
_DIFFERENCE = pl.Schema(
    {
        **dict.fromkeys(("phase", "op"), pl.String()),
        **dict.fromkeys(("base_ms", "to_ms", "change_ms"), pl.Float64()),
        "note": pl.String(),
    }
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Explanation(Answer):
    """An estimate from kernel tables alone. Its rows are the `differences`, or else the `ops`."""

    target: str
    ttft_ms: float
    tpot_ms: float
    output_throughput: float
    """In tok/s, of the whole deployment."""
    output_throughput_per_gpu: float
    fits: bool
    """Whether the KV cache has room for all requests. Those without room lengthen the TTFT."""
    ops: pl.DataFrame
    """The times of prefill add up to the TTFT, and those of decode to the TPOT."""
    summary: dict[str, Any]
    """What the command prints with `--format json`, such as the `memory` of each GPU."""
    vs: "Explanation | None" = None
    differences: pl.DataFrame | None = None
    """How much each op's time changes from this target to that of `vs`."""

    def __repr__(self) -> str:
        first, _, rest = super().__repr__().partition("\n")
        return "\n".join([first, *([self.vs.headline] if self.vs else []), rest])

    @classmethod
    def of(cls, found: Breakdown) -> Self:
        summary, ops = found.summary(), pl.DataFrame(found.ops, _OP)
        return cls(
            rows=ops,
            headline=_headline(summary),
            notes=summary["notes"],
            target=summary["target"],
            ttft_ms=summary["ttft_ms"],
            tpot_ms=summary["tpot_ms"],
            output_throughput=summary["output_throughput"],
            output_throughput_per_gpu=summary["output_throughput_per_gpu"],
            fits=summary["memory"]["fits"],
            ops=ops,
            summary=summary,
        )


@returns_answer
def explain(
    model: PathLike,
    *,
    on: str,
    tp: int = 1,
    concurrency: int = 16,
    input_tokens: int = 1024,
    output_tokens: int = 1024,
    precision: str | None = None,
    kv_dtype: str | None = None,
    ep: int = 1,
    attention_dp: bool = False,
    pp: int = 1,
    workers: int = 1,
    prefill_gpus: int | None = None,
    prefill_ep: int | None = None,
    prefill_attention_dp: bool = False,
    prefill_workers: int | None = None,
    draft_tokens: int = 0,
    accepted_tokens: float | None = None,
    vs: str | None = None,
    at: At = None,
    lake: PathLike | None = None,
    progress: Say = quiet,
) -> Explanation:
    """Estimate a model's TTFT and TPOT from kernel tables alone, and show where the time goes.

    Args:
        model: A model of the lake, or the path of a config.json.
        on: `hardware/framework[/version]`.
        tp: GPUs that split each layer.
        concurrency: Requests in flight.
        input_tokens: Of each prompt.
        output_tokens: Of each answer.
        precision: Of the weights. By default, the checkpoint's own.
        kv_dtype: bf16 or fp8. By default bf16, unless the checkpoint says fp8.
        ep: Ways that the same GPUs split the experts.
        attention_dp: Whether each of those GPUs has requests of its own.
        pp: Pipeline stages, each with `tp` GPUs.
        workers: Copies that share the requests.
        prefill_gpus: GPUs of a prefill worker. The arguments above then describe decoding.
        prefill_ep: As `ep`, for prefill.
        prefill_attention_dp: As `attention_dp`, for prefill.
        prefill_workers: As `workers`, for prefill.
        draft_tokens: Tokens that speculation drafts in each step.
        accepted_tokens: How many of those pass, on average.
        vs: A second target. The change to it is attributed to ops.
        at: A release's number, tag or date. By default, the newest.
        lake: A folder or `s3://bucket/prefix`. By default `$PERFLAKE_LAKE`, then `./lake`.
        progress: A function, such as `print`, to tell of work that takes a while.
    """
    setup = {
        "model": os.fspath(model),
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
    pricer = Pricer(Snapshot.open(lake, at), as_timed=True, say=progress)
    targets = [breakdown.target_named(pricer, one) for one in ((on, vs) if vs else (on,))]
    sides = [Breakdown.on(pricer, one, setup, reads_files=True) for one in targets]
    return _compared(*sides) if vs else Explanation.of(*sides)


def _compared(base: Breakdown, to: Breakdown) -> Explanation:
    first, second = Explanation.of(base), Explanation.of(to)
    changes = breakdown.differences(base, to)
    warnings, rows = breakdown.method_warnings(changes), pl.DataFrame(changes, _DIFFERENCE)
    more = {"vs": second.summary, "differences": changes, "warnings": warnings}
    return replace(
        first,
        rows=rows,
        notes=list(dict.fromkeys([*first.notes, *second.notes])),
        warnings=warnings,
        summary=first.summary | more,
        vs=second,
        differences=rows,
    )


def _headline(found: dict[str, Any]) -> str:
    memory, is_one = found["memory"], found["total_gpus"] == found["tp"]
    usable = f"{memory['usable_gib']:.0f}" if memory["usable_gib"] else "an unknown amount"
    return (
        f"Estimate for {found['model']} on {found['total_gpus']} x {found['target']}"
        f"{'' if is_one else ' as ' + found['workers']}: TTFT "
        f"{found['ttft_ms']:,.0f} ms, TPOT {found['tpot_ms']:.1f} ms, "
        f"{found['output_throughput']:,.0f} output tok/s. Each GPU holds "
        f"{memory['weights_gib']:.1f} GiB of weights and {memory['kv_cache_gib']:.1f} of "
        f"{found['kv_dtype']} KV cache, of {usable} to use."
    )
