"""Which kernels account for a serving change between two versions. It is always an estimate."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.compare import Comparison, Side, compare
from perflake.warehouse.analysis.figures import in_percent
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog import timing
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.models.serving import runs
from perflake.warehouse.models.serving.breakdown import Breakdown, differences
from perflake.warehouse.models.serving.pricing import Pricer
from perflake.warehouse.models.serving.refused import Refused
from perflake.warehouse.snapshot import Snapshot

Row = Mapping[str, Any]
Pair = tuple[Target, Target]

_OF_PREFILL = ("ttft", "prefill_throughput")
_OF_A_STEP = ("tpot", "itl", "decode_speed")
# The word in the name of an op that has no part in a metric.
_OTHER_PHASE = dict.fromkeys(_OF_PREFILL, "generation") | dict.fromkeys(_OF_A_STEP, "context")
# A kernel that moves the figure by less than this share of the measured change is not named.
_LEAST_SHARE = 0.1
_ENOUGH = 1 / 3
_MOST_NAMED = 3


@dataclass
class Attribution:
    snapshot: Snapshot
    _priced: dict[tuple[Pair, str], tuple[Breakdown, list[dict[str, Any]]]] = field(
        default_factory=dict
    )
    _compared: dict[tuple[Pair, str], Comparison] = field(default_factory=dict)

    def of(self, change: Row) -> str | None:
        """A sentence for a row of serving.changes, or None unless both versions have tables."""
        before, after = (self._target(change, side) for side in ("before", "after"))
        if not (before and after) or before == after:
            return None
        if not (ops := self._ops[before] & self._ops[after]):
            return None
        slowdown = change["ratio"] ** METRICS[change["metric"]].worse - 1
        with suppress(Refused):
            if setup := self._setups.get(change["run_id_after"]):
                return self._by_model((before, after), setup, change["metric"], slowdown)
        return self._by_tables((before, after), ops, change, slowdown)

    def _target(self, change: Row, side: str) -> Target | None:
        version = (change[f"version_{side}"] or "").removeprefix("v")
        named = (Target(change["hardware"], change["framework"], v + version) for v in ("", "v"))
        return next(filter(self._ops.__contains__, named), None)

    @cached_property
    def _ops(self) -> dict[Target, set[str]]:
        found = defaultdict(set)
        for op, *names in targets.used_pieces(self.snapshot).select("op", *TARGET).rows():
            found[Target(*names)].add(op)
        return dict(found)

    @cached_property
    def _pricer(self) -> Pricer:
        return Pricer(self.snapshot, as_timed=True)

    @cached_property
    def _setups(self) -> dict[str, Row]:
        versions = [target.framework_version for target in self._ops]
        is_timed = pl.col("framework_version").str.strip_prefix("v").is_in(versions)
        described = runs.described(self.snapshot).filter(is_timed)
        return {row["run_id"]: row for row in described.iter_rows(named=True)}

    def _by_model(self, pair: Pair, setup: Row, metric: str, slowdown: float) -> str:
        """Price the run's own kernel calls by each version's tables."""
        if (key := (pair, setup["run_id"])) not in self._priced:
            sides = [Breakdown.on(self._pricer, one, setup, reads_files=False) for one in pair]
            self._priced[key] = sides[0], differences(*sides)
        base, changed = self._priced[key]
        steps = 0 if metric in _OF_PREFILL else setup["output_tokens"] - 1
        times = {"prefill": int(metric not in _OF_A_STEP), "decode": steps}
        whole = sum(base.total_ms(phase) * count for phase, count in times.items())
        tables = {(row["phase"], row["op"]): row["dataset"] for row in base.ops}
        shares: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        doubted = set()
        for row in changed:
            table, note = tables.get((row["phase"], row["op"])), row["note"] or ""
            if table and times[row["phase"]] and (not note or timing.HARNESS in note):
                op = table.split()[0]
                shares[op][row["op"]] += row["change_ms"] * times[row["phase"]] / whole
                doubted |= {op} if note else set()
        if not shares:
            raise Refused("None of the model's kernels is timed in both versions.")
        return _by_shares(shares, doubted, slowdown)

    def _by_tables(self, pair: Pair, ops: set[str], change: Row, slowdown: float) -> str:
        """Without the model's shapes, all that the two versions have in common stand in."""
        ops = {op for op in ops if _OTHER_PHASE.get(change["metric"]) not in op.split("_")}
        way = "slower" if slowdown > 0 else "faster"
        moved: list[tuple[float, str, Row]] = []
        for op in sorted(ops):
            if (pair, op) not in self._compared:
                self._compared[pair, op] = compare(self.snapshot, op, Side(pair[0]), Side(pair[1]))
            comparison = self._compared[pair, op]
            moved += (
                (row["median_ratio"], " ".join(filter(None, (op, comparison.dtype_of(row)))), row)
                for row in comparison.verdicts
                if row["verdict"] == way and _may_be_used(row, change["precision"])
            )
        moved.sort(key=lambda one: one[0], reverse=slowdown > 0)
        named = [
            f"{name} {in_percent(ratio)}{' (timed another way)' if row['warning'] else ''}"
            for ratio, name, row in moved[:_MOST_NAMED]
        ]
        found = f"Kernels that got {way}: {', '.join(named)}." if named else f"No kernel got {way}."
        return f"{found} That is over all shapes, since this set-up's own cannot be worked out."


def _may_be_used(verdict: Row, precision: str | None) -> bool:
    """Whether weights in this format could run on a table's dtype. `fp4` may mean `nvfp4`."""
    dtype = verdict.get("gemm_dtype") or verdict.get("moe_dtype")
    return not (dtype and precision) or precision in dtype or dtype in precision


def _by_shares(
    shares: Mapping[str, Mapping[str, float]], doubted: set[str], slowdown: float
) -> str:
    totals = {op: sum(calls.values()) for op, calls in shares.items()}
    ranked = sorted(totals, key=lambda op: -abs(totals[op]))

    def words(op: str) -> str:
        largest = max(shares[op], key=lambda call: abs(shares[op][call]))
        remarks = [f"most in {largest}"] * (len(shares[op]) > 1)
        remarks += ["timed another way, so it may be the harness"] * (op in doubted)
        return f"{op} {totals[op]:+.1%}" + (f" ({'; '.join(remarks)})" if remarks else "")

    named = [words(op) for op in ranked[:_MOST_NAMED] if abs(totals[op] / slowdown) >= _LEAST_SHARE]
    total = sum(totals.values())
    lead = "Kernels make" if total / slowdown >= _ENOUGH else "Kernels do not explain it. They make"
    estimate = f"an estimated {total:+.1%} in time, against {slowdown:+.1%} measured"
    return f"{lead} {estimate}{': ' if named else ''}{', '.join(named)}."
