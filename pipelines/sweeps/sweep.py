"""A sweep as the lake keeps it: `sweeps/<id>/results.jsonl`, and its status in the journal."""

import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from perflake.pipelines.collector.job import Record, Shape, Tail
from perflake.pipelines.sweeps.plans import Plan
from perflake.pipelines.sweeps.providers import Provider
from perflake.pipelines.sweeps.spec import Spec
from perflake.warehouse import ids
from perflake.warehouse.catalog.relations.views import SWEEP_DIED, SWEEP_LOG
from perflake.warehouse.storage import atomic, journal, locks
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.words import counted, first_few

_KEPT = ("status", "shape", "reason", "latency_ms", "spread")  # The samples stay in the file.
_MOST_REASONS = 5
_NOISY_FROM = 0.25
_NUMBER = re.compile(r"(?<!\w)-?(\d[\d.,]*(e[+-]\d+)?|nan|inf)")


def key_of(spec: Spec, provider: Provider, plan: Plan) -> str:
    """Two requests with one key are the same sweep, whatever their budgets and time limits."""
    kernels = provider.pinned + (provider.stated_version or "")
    return ids.digest(spec.runner, spec.op, spec.device, kernels, spec.cold_cache, plan.digest)[:8]


def kind_of(record: Record) -> str:
    """Records without a timing are of one kind if their reasons differ only in numbers."""
    return _NUMBER.sub("", f"{record['status']} {record['reason']}")


def shape_in_words(shape: Shape) -> str:
    return " ".join(f"{key}={value}" for key, value in shape.items() if value is not None)


def lock_of(lake: Lake, sweep: str, timeout_s: float) -> FileLock:
    """A sweep holds it for as long as it runs, so a free lock shows that none does."""
    return FileLock(locks.of_sweep(lake, sweep), timeout=timeout_s)


def mark_dead_sweeps(lake: Lake) -> bool:
    """End the sweeps that only the journal takes to be running. True if there was one."""

    def running() -> dict[str, dict[str, Any]]:
        last = {entry["sweep_id"]: entry for entry in journal.read(lake, SWEEP_LOG)}
        return {
            id: entry
            for id, entry in last.items()
            if entry["status"] == "running" and lake.has_run(id)
        }

    found = False
    for sweep_id in running():
        with suppress(Timeout), lock_of(lake, sweep_id, timeout_s=0):
            if entry := running().get(sweep_id):  # It may have ended while we looked.
                del entry["logged_at"]
                journal.append(lake, SWEEP_LOG, [entry | {"status": "partial", "note": SWEEP_DIED}])
                found = True
    return found


def seconds_used(lake: Lake, dagster_run_id: str) -> float:
    entries = journal.read(lake, SWEEP_LOG, dagster_run_id)
    return float(sum({entry["sweep_id"]: entry["seconds"] for entry in entries}.values()))


def tried_causes(lake: Lake) -> set[str]:
    """The findings that some sweep has attempted, with whatever outcome."""
    folders = (marker.parent for marker in lake.sweeps.glob("*/has-causes"))
    causes = (c for folder in folders for record in Tail(folder) for c in record["causes"])
    return {cause["cause_id"] for cause in causes if cause["role"] != "neighbour"}


@dataclass
class Sweep:
    folder: Path
    plan: Plan
    reach: int | None = None
    """How many of the plan's shapes count so far. A sparse sweep goes on round by round."""
    _outcomes: dict[int, Record] = field(default_factory=dict)
    """By its place in the plan, each shape's timing, or else its last attempt."""
    _seen: set[str] = field(default_factory=set)

    @classmethod
    def for_plan(cls, lake: Lake, spec: Spec, provider: Provider, plan: Plan) -> "Sweep":
        """The same sweep's last attempt if that is unfinished, or else a new one."""
        key = key_of(spec, provider, plan)
        for folder in [] if spec.fresh else sorted(lake.sweeps.glob(f"*-{key}"))[-1:]:
            earlier = cls(folder, plan)
            for record in Tail(folder):
                earlier._count(record)
            if earlier.to_measure():
                return earlier
        now = datetime.now(UTC)
        return cls(lake.sweeps / f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}-{key}", plan)

    @property
    def id(self) -> str:
        return self.folder.name

    def begin(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(self.plan.causes):
            atomic.write(self.folder / "has-causes", b"")

    def to_measure(self) -> dict[str, Shape]:
        """A failure may have been the machine's, so that shape is tried again."""
        return {
            str(index): shape
            for index, shape in enumerate(self.plan.shapes[: self.reach])
            if index not in self._outcomes or self._outcomes[index]["status"] == "failed"
        }

    def add(self, record: Record) -> bool:
        """False for a record that is here already: a runner repeats all it has when we return."""
        if record["record_id"] in self._seen:
            return False
        line = json.dumps(record | {"causes": self.plan.causes[int(record["index"])]})
        journal.append_lines(self.folder / "results.jsonl", line + "\n")
        self._count(record)
        return True

    def _count(self, record: Record) -> None:
        self._seen.add(record["record_id"])
        index = int(record["index"])
        if record["status"] == "measured" or "latency_ms" not in self._outcomes.get(index, {}):
            self._outcomes[index] = {key: record[key] for key in _KEPT if key in record}

    def timings(self, start: int, end: int) -> list[Shape]:
        """The measured shapes of a stretch of the plan, each with its `latency_ms`."""
        return [
            self.plan.shapes[index] | {"latency_ms": self._outcomes[index]["latency_ms"]}
            for index in range(start, end)
            if "latency_ms" in self._outcomes.get(index, {})
        ]

    def _within_reach(self) -> list[Record]:
        reach = len(self.plan.shapes) if self.reach is None else self.reach
        return [outcome for index, outcome in self._outcomes.items() if index < reach]

    def counts(self) -> dict[str, int]:
        planned = len(self.plan.shapes[: self.reach])
        outcomes = Counter(outcome["status"] for outcome in self._within_reach())
        found = {status: outcomes[status] for status in ("measured", "skipped", "failed")}
        return {"planned": planned, **found, "pending": planned - outcomes.total()}

    @property
    def status(self) -> str:
        """Once an attempt has ended."""
        counts = self.counts()
        return "complete" if counts["measured"] == counts["planned"] else "partial"

    def missing(self) -> str | None:
        """Which shapes have no timing, and why: failures first, and then the commonest reasons."""
        if self.status == "complete":
            return None
        counts, kinds = self.counts(), defaultdict(list)
        for outcome in self._within_reach():
            if outcome["status"] != "measured":
                kinds[kind_of(outcome)].append(outcome)
        reasons = [
            f"{len(its):,} {its[0]['status']} ({'such as ' * (len(its) > 1)}"
            f"{shape_in_words(its[0]['shape'])}): {its[0]['reason'].rstrip('.')}."
            for its in sorted(kinds.values(), key=lambda its: (its[0]["status"], -len(its)))
        ]
        lacking = (
            f"{counts['planned'] - counts['measured']:,} of {counted(counts['planned'], 'shape')}"
        )
        pending = [f"{counts['pending']:,} not reached."] if counts["pending"] else []
        return f"No timing for {lacking}. {first_few([*pending, *reasons], _MOST_REASONS)}"

    def noise(self) -> str | None:
        noisy = sum(one.get("spread", 0) > _NOISY_FROM for one in self._outcomes.values())
        if not noisy:
            return None
        return (
            f"The samples of {counted(noisy, 'shape')} spread by over "
            f"{_NOISY_FROM:.0%}. The device may have been busy; see sweeps.measurements."
        )

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in self.counts().items())
