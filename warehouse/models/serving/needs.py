"""The kernel shapes that price a deployment, and which of them a device's tables already give.

Besides the calls of the stated load, there is a ladder of sizes below it. Tables are interpolated,
so that serves any lighter load too.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog.ops import OPS, SWEEPABLE
from perflake.warehouse.models.kernels.grid import Array
from perflake.warehouse.models.serving.blocks.mlp import Experts
from perflake.warehouse.models.serving.calls import Batch, Call
from perflake.warehouse.models.serving.deployment import Deployment
from perflake.warehouse.models.serving.kinds import KINDS
from perflake.warehouse.models.serving.pricing import Pricer
from perflake.warehouse.models.serving.profiles import CHUNK_TOKENS, works_of
from perflake.warehouse.models.serving.steps import Work, calls_of

# The ladders reach this far under any load, so that each table has enough shapes to interpolate.
_FEWEST_REQUESTS, _SHORTEST_CONTEXT, _LEAST_CONTEXT = 16, 16, 1024
# In a table with a timing at each power of two, no size is farther from one than this.
_NEAR_OCTAVES = 0.5


class Need(NamedTuple):
    shape: dict[str, Any]
    is_of_the_load: bool
    """Whether the stated load makes this very call, which is then no rung of a ladder."""
    is_held: bool


@dataclass(frozen=True)
class Held:
    """The tables that count as having a shape."""

    counts: Callable[[Target], bool]
    is_exact: bool
    """Whether a table must have the very shape and dtype, or only one that is near."""


@dataclass
class Needs:
    by_op: dict[str, list[Need]] = field(default_factory=dict)
    unsweepable: dict[str, None] = field(default_factory=dict)
    """The names of the calls that are lacking, and that no sweep can measure."""

    @classmethod
    def of(cls, pricer: Pricer, its: Deployment, held: Held, dense: bool = False) -> "Needs":
        needs, worker = cls(), its.decode.worker
        has_gates = all(b.is_gated for _, b in worker.model.blocks if isinstance(b, Experts))
        for call, count, is_of_the_load in _calls(pricer, its, dense):
            if not call.op:
                needs.unsweepable |= {} if call.is_small else {call.name: None}
                continue
            sizes = _whole_sizes(call, count)
            asked = replace(call, dtypes=call.dtypes[:1]) if held.is_exact else call
            octaves = pricer.octaves_apart(worker.target, asked, sizes, held.counts)
            is_held = octaves <= (0 if held.is_exact else _NEAR_OCTAVES)
            op = call.op if call.op in SWEEPABLE else KINDS[call.op].stand_in
            if op is None or (op == "moe" and not has_gates):
                needs.unsweepable |= {} if is_held.all() else {f"{call.name} ({call.op})": None}
                continue
            fixed = dict(zip(OPS[op].dtype_columns, call.dtypes[0], strict=True))
            fixed |= dict(call.labels)
            for place in range(count):
                row = {name: int(size[place]) for name, size in sizes.items()}
                shape = OPS[op].shape_of(row | fixed | {"tp_size": worker.layout.tp})
                needs.by_op.setdefault(op, []).append(
                    Need(shape, is_of_the_load, bool(is_held[place]))
                )
        return needs


def _whole_sizes(call: Call, count: int) -> dict[str, Array]:
    """Where a model's heads are not a table's, it counts them in fractions of the table's."""
    return {name: np.ceil(np.broadcast_to(size, count)) for name, size in call.sizes.items()}


def _calls(pricer: Pricer, its: Deployment, dense: bool) -> Iterator[tuple[Call, int, bool]]:
    """Each with the number of batches that it stands for, and whether they are the load's."""
    worker, works = its.decode.worker, works_of(its, its.concurrency)
    timed_ops, ranks = pricer.timed_ops(worker.target.hardware), worker.layout.ranks

    def made_for(batches: list[Batch]) -> list[Call]:
        return calls_of([Work(worker, batch) for batch in batches], timed_ops)

    for work in (works.prompt, works.decode):
        yield from ((call, 1, True) for call in made_for([work.batch]))
    yield from ((call, 1, False) for call in made_for([works.prompts.batch]))

    # Most kernels have one size that varies. Attention has two, and so takes longer steps.
    short, long = (2**0.5, 2) if dense else (2, 4)
    requests = max(_FEWEST_REQUESTS, works.decode.batch.requests)
    tokens = product(_ladder(1, CHUNK_TOKENS, short), {1, ranks})
    prompts, contexts = (
        product(
            _ladder(1, requests, long), _ladder(_SHORTEST_CONTEXT, max(_LEAST_CONTEXT, most), long)
        )
        for most in (its.input_tokens, its.peak_context)
    )
    for reads_cache, batches in (
        (False, [Batch("prefill", 1, new, 0, busy) for new, busy in tokens]),
        (False, [Batch("decode", n, 1, 1, ranks) for n in _ladder(1, requests, short)]),
        (
            True,
            [Batch("prefill", n, new) for n, new in prompts if n == 1 or n * new <= CHUNK_TOKENS],
        ),
        (True, [Batch("decode", n, 1, cached) for n, cached in contexts]),
    ):
        calls = (call for call in made_for(batches) if call.reads_cache == reads_cache)
        yield from ((call, len(batches), False) for call in calls)


def _ladder(least: int, most: int, factor: float) -> list[int]:
    """Each rung has two significant bits, like 32 and 48, as the sizes of most tables do."""
    rungs = least * factor ** np.arange(np.log(most / least) / np.log(factor))
    unit = 2 ** np.maximum(0, np.floor(np.log2(rungs)) - 1)
    return sorted({*np.minimum(np.round(rungs / unit) * unit, most).astype(int).tolist(), most})
