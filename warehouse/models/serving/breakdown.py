"""Where a model's time goes on one target, and which op accounts for a difference between two."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

from perflake.warehouse.models.serving import batching
from perflake.warehouse.models.serving.architecture import Refused
from perflake.warehouse.models.serving.calls import Call, Deployment
from perflake.warehouse.models.serving.pricing import Price, Pricer

Row = dict[str, Any]

_PHASES = ("prefill", "decode")
_ENGINE = "engine model"

# The share of memory for weights and cache. The rest is for activations and the runtime.
_USABLE = 0.92


class OpTime(TypedDict):
    """One op's part of a phase. What the engine adds has no calls, dtype, dataset or shape."""

    phase: str
    op: str
    time_ms: float
    share: float
    calls: int | None
    dtype: str | None
    roofline_fraction: float | None
    basis: str
    dataset: str | None
    dataset_id: str | None
    shape: str | None


@dataclass
class Breakdown:
    pricer: Pricer
    deployment: Deployment

    def __post_init__(self) -> None:
        its, usable = self.deployment, self.usable_gib
        if its.weights_gib + its.cache_gib > usable:
            users = int(its.concurrency * (usable - its.weights_gib) / its.cache_gib)
            remedy = (
                f"At most {users:,} such requests fit at once."
                if users > 0
                else "Use more GPUs or fewer bits."
            )
            raise Refused(
                f"{its.model.name} does not fit on {its.tp} x {self.pricer.target.hardware}: each "
                f"GPU needs {its.weights_gib:,.1f} GiB of weights and {its.cache_gib:,.1f} of KV "
                f"cache, and has {usable:.1f} to use. {remedy}"
            )

    @property
    def usable_gib(self) -> float:
        """Data sheets count memory in GiB, though they call it GB."""
        return _USABLE * (self.pricer.device.memory_gb or 0)

    @cached_property
    def _kernels(self) -> list[tuple[Call, Price]]:
        self.pricer.prepare(calls := self.deployment.calls())
        return [(call, self.pricer.price(call)) for call in calls]

    def kernels_ms(self, phase: str, basis: str | None = None) -> float:
        return sum(
            (
                call.count * price.ms
                for call, price in self._kernels
                if call.phase == phase and basis in (None, price.basis)
            ),
            start=0.0,
        )

    @cached_property
    def ops(self) -> list[OpTime]:
        """Those of prefill add up to the TTFT, and those of decode to the TPOT."""
        its, framework = self.deployment, self.pricer.target.framework
        added = batching.under_load(
            self.kernels_ms("prefill"), its.concurrency, its.output_tokens, framework
        )
        rows: list[OpTime] = []
        for phase, lines in zip(_PHASES, added, strict=True):
            priced = [(call, price) for call, price in self._kernels if call.phase == phase]
            priced += (
                (Call(phase, name, 1, None), Price(ms, _ENGINE)) for name, ms in lines.items() if ms
            )
            total = sum(call.count * price.ms for call, price in priced)
            rows += (_op_time(call, price, total) for call, price in priced)
        return rows

    def total_ms(self, phase: str) -> float:
        return float(sum(row["time_ms"] for row in self.ops if row["phase"] == phase))

    def notes(self) -> list[str]:
        its, target, found = self.deployment, self.pricer.target, []
        if guessed := {r["op"]: r for r in self.ops if r["basis"] == "roofline" and r["shape"]}:
            found.append(f"{target} has no table for {', '.join(guessed)}: priced by roofline.")
        tables = sorted({row["dataset"] for row in self.ops if row["dataset"]})
        if target.framework_version and (
            others := [t for t in tables if not t.endswith(str(target))]
        ):
            found.append(f"{target} borrows these tables: {', '.join(others)}.")
        if its.precision == "fp16" and (
            in_bf16 := {r["op"]: r for r in self.ops if r["dataset"] and r["dtype"] != "fp16"}
        ):
            found.append(f"These are priced by timings of bf16, not fp16: {', '.join(in_bf16)}.")
        if target.framework not in batching.FITTED_TO:
            found.append(f"The engine model is not fitted to {target.framework}, and takes vLLM's.")
        if its.model.experts:
            found.append("Experts are priced for mildly skewed routing. A real model's may differ.")
        return found

    def summary(self) -> Row:
        its, (ttft, tpot) = self.deployment, map(self.total_ms, _PHASES)
        throughput = (
            1000 * its.concurrency * its.output_tokens / (ttft + tpot * (its.output_tokens - 1))
        )
        return {
            "is_estimate": True,
            "model": its.model.name,
            "target": str(self.pricer.target),
            "tp": its.tp,
            "concurrency": its.concurrency,
            "input_tokens": its.input_tokens,
            "output_tokens": its.output_tokens,
            "precision": its.precision,
            "kv_dtype": its.cache_dtype,
            "ttft_ms": ttft,
            "tpot_ms": tpot,
            "output_throughput": throughput,
            "output_throughput_per_gpu": throughput / its.tp,
            "memory": {
                "weights_gib": its.weights_gib,
                "kv_cache_gib": its.cache_gib,
                "usable_gib": self.usable_gib,
                "fits": True,
            },
            "ops": self.ops,
            "notes": self.notes(),
        }


def _op_time(call: Call, price: Price, phase_ms: float) -> OpTime:
    return OpTime(
        phase=call.phase,
        op=call.name,
        time_ms=call.count * price.ms,
        share=call.count * price.ms / phase_ms,
        calls=None if price.basis == _ENGINE else call.count,
        dtype=price.dtype,
        roofline_fraction=price.roofline_fraction,
        basis=price.basis,
        dataset=price.dataset,
        dataset_id=price.dataset_id,
        shape=" ".join(f"{name}={value}" for name, value in call.shape) or None,
    )


def differences(base: Breakdown, to: Breakdown) -> list[Row]:
    """For each phase, the ops by how much of the change they account for."""
    before, after = ({(row["phase"], row["op"]): row for row in one.ops} for one in (base, to))

    def change(key: tuple[str, str]) -> Row:
        old, new = before[key], after[key]
        note = None
        if old["shape"] and "roofline" in (old["basis"], new["basis"]):
            note = "by roofline on a side: no evidence of a change"
        elif old["dataset"] and old["dataset"] == new["dataset"]:
            note = "one table for both: not compared"
        elif old["dtype"] != new["dtype"]:
            note = f"{old['dtype']} against {new['dtype']}"
        times = {
            "base_ms": old["time_ms"],
            "to_ms": new["time_ms"],
            "change_ms": new["time_ms"] - old["time_ms"],
        }
        return {"phase": key[0], "op": key[1], **times, "note": note}

    return sorted(
        map(change, before), key=lambda row: (row["phase"] == "decode", -abs(row["change_ms"]))
    )
