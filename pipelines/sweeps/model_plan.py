"""The model plan: what `predict` needs for a model, and lacks on a runner's device."""

import platform
from dataclasses import dataclass
from itertools import chain

import polars as pl

from perflake.pipelines.collector.job import Shape
from perflake.pipelines.sweeps import pace
from perflake.pipelines.sweeps.providers import Provider
from perflake.pipelines.sweeps.spec import ALL, Spec
from perflake.warehouse.analysis.targets import Target, as_far_as_written
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.ops import OPS, SWEEPABLE
from perflake.warehouse.catalog.relations.sweeps import MEASUREMENTS
from perflake.warehouse.catalog.relations.views import SWEEP_LOG
from perflake.warehouse.errors import UsageError
from perflake.warehouse.models.serving.checkpoints import Checkpoints
from perflake.warehouse.models.serving.deployment import Deployment, Pool, Worker
from perflake.warehouse.models.serving.layout import Layout
from perflake.warehouse.models.serving.needs import Held, Need, Needs
from perflake.warehouse.models.serving.pricing import Pricer
from perflake.warehouse.settings import Settings
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import journal


@dataclass(frozen=True)
class ModelPlan:
    needed: dict[str, int]
    """How many shapes of each op."""
    lacking: dict[str, list[Shape]]
    notes: list[str]


def make(snapshot: Snapshot, settings: Settings, spec: Spec, provider: Provider) -> ModelPlan:
    if not spec.model:
        raise UsageError("The model plan needs --model, with a name or a config.json.")
    if spec.op == ALL and provider.code:
        raise UsageError("With a provider file, name the op that it is to measure.")
    names, pricer = settings.catalog, Pricer(snapshot)
    model = Checkpoints(snapshot).find(spec.model)
    formats = model.formats(names.canonical("dtype", spec.precision) or spec.precision)
    target, is_own = _compared_with(snapshot, settings, spec, provider)
    layout = Layout(spec.tp, spec.ep, spec.attention_dp and spec.tp > 1)
    pool = Pool(Worker(model, formats, layout, target, pricer.peaks(target.hardware)))
    load = Deployment(pool, spec.concurrency, spec.input_tokens, spec.output_tokens)

    def counts(table: Target) -> bool:
        wanted = zip(vars(target).values(), vars(table).values(), strict=True)
        return bool(target.hardware) and all(not one or one == its for one, its in wanted)

    # Tables are looked up by their warm timings, which say nothing of cold ones.
    is_anew = spec.fresh or spec.cold_cache
    needs = Needs.of(pricer, load, Held(lambda t: not is_anew and counts(t), is_own), spec.dense)
    ops = [op for op in SWEEPABLE if op in needs.by_op] if spec.op == ALL else [spec.op]
    by_op = {op: _distinct(op, needs.by_op.get(op, []), spec.device) for op in ops}
    notes = [] if is_anew else [_basis(target, any(map(counts, chain(*pricer.held.values()))))]
    if spec.op == ALL and needs.unsweepable:
        notes.append(
            f"No sweep measures these, so they are borrowed or priced by roofline: "
            f"{', '.join(needs.unsweepable)}."
        )
    return ModelPlan(
        {op: len(its) for op, its in by_op.items()},
        {op: [need.shape for need in its if not need.is_held] for op, its in by_op.items()},
        notes,
    )


def _distinct(op: str, needs: list[Need], device: str) -> list[Need]:
    """A CPU is spared the rungs that would take it long."""
    first = list({tuple(need.shape.values()): need for need in needs[::-1]}.values())
    first.sort(key=lambda need: (not need.is_of_the_load, *need.shape.values()))
    if device != "cpu":
        return first
    rows = OPS[op].relation.frame(need.shape for need in first)
    is_quick = rows.select(pace.is_quick_on_a_cpu(OPS[op])).to_series()
    return [
        need for need, quick in zip(first, is_quick, strict=True) if quick or need.is_of_the_load
    ]


def _compared_with(
    snapshot: Snapshot, settings: Settings, spec: Spec, provider: Provider
) -> tuple[Target, bool]:
    """Whose tables count, as far as it is filled in, and whether those are the provider's own.

    Whoever names an op asks for the provider's timings, and no others will do.
    """
    names = settings.catalog
    if spec.of:
        parts = as_far_as_written(names, spec.of)
        hardware, framework, version = (parts.get(name) or "" for name in TARGET)
        return Target(hardware, framework, version or None), False
    hardware = names.canonical("hardware", _device(snapshot, settings, spec)) or ""
    if spec.op == ALL:
        return Target(hardware, "", None), False
    own = names.canonical("framework", provider.name) or ""
    return Target(hardware, own, provider.version), True


def _device(snapshot: Snapshot, settings: Settings, spec: Spec) -> str:
    """As configured, or as the runner last reported it. Asking it might mean a wait for a node."""
    runner = settings.runner(spec.runner)
    if runner.hardware and spec.device == runner.device:
        return runner.hardware
    its_sweeps = {
        entry["sweep_id"]
        for entry in (journal.read(snapshot.lake, SWEEP_LOG) if snapshot.release.number else ())
        if (entry["runner"], entry["device"]) == (spec.runner, spec.device)
    }
    rows = snapshot.scan(MEASUREMENTS).filter(pl.col("sweep_id").is_in(its_sweeps))
    if runner.kind == "local":  # In a shared lake, each machine has a runner of this name.
        rows = rows.filter(host=platform.node())
    return rows.select(pl.col("device").sort_by("at").last()).collect().item() or ""


def _basis(target: Target, has_tables: bool) -> str:
    if not target.hardware:
        return (
            "The runner's device is not known yet, so every shape counts as lacking. "
            "Name it with --of, or as the runner's hardware."
        )
    if not has_tables:
        return f"The lake has no table of {target}, so every shape is lacking."
    return f"Shapes that the tables of {target} give are left out. --fresh measures them too."
