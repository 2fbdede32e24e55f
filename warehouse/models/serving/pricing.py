"""What kernel calls cost on a target: from its own table, else the nearest, else by roofline."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.catalog.timing import method_for
from perflake.warehouse.models.kernels.grid import Array
from perflake.warehouse.models.serving.calls import Call
from perflake.warehouse.models.serving.formats import Dtypes
from perflake.warehouse.models.serving.kinds import KINDS
from perflake.warehouse.models.serving.peaks import Peaks
from perflake.warehouse.models.serving.tables import Table, TableReader
from perflake.warehouse.snapshot import Snapshot

# What it costs to use a table, in octaves of distance from the model's own sizes.
_OTHER_DTYPE, _OTHER_VERSION, _STAND_IN, _OTHER_FRAMEWORK, _OTHER_DEVICE = 0.1, 0.3, 0.6, 1, 3
# Engines decode inside CUDA graphs. Timed without one, a small kernel seems many times slower.
_EAGER = 2
# A provider file may be anyone's experiment, so other frameworks take it last among a device's.
_PROVIDER_FILE = 1.5
_MOST_DEVICES = 4


class Source(NamedTuple):
    """The timings that price a call."""

    op: str
    target: Target
    dtypes: Dtypes
    dataset_id: str
    method: str | None

    def __str__(self) -> str:
        return f"{self.op} {self.target}"


@dataclass(frozen=True)
class Prices:
    """Those of one call, for each of the steps that it stands for."""

    ms: Array
    roofline_ms: Array
    basis: NDArray[np.object_]
    """measured, interpolated, extrapolated, borrowed or roofline."""
    source: NDArray[np.intp]
    """A place in `Pricer.sources`, or -1 for none."""

    def __getitem__(self, rows: slice) -> "Prices":
        return Prices(*(column[rows] for column in vars(self).values()))

    @classmethod
    def by_roofline(cls, ms: Array) -> "Prices":
        return cls(ms.copy(), ms, np.full(len(ms), "roofline", object), np.full(len(ms), -1))


@dataclass
class Pricer:
    """It reads only the tables that it is asked about, and keeps them."""

    snapshot: Snapshot
    as_timed: bool = False
    """Whether a version that is named is priced by its own tables however they were timed."""
    say: Callable[[str], None] = lambda message: None
    """It is told when a device's tables are read for the first time."""
    sources: list[Source] = field(default_factory=list)
    _tables: dict[tuple[Source, tuple[tuple[str, str], ...]], Table | None] = field(
        default_factory=dict
    )
    _pieces: dict[tuple[str, Target], pl.DataFrame] = field(default_factory=dict)
    _rankings: dict[tuple[Any, ...], list[tuple[float, Source]]] = field(default_factory=dict)
    _told: set[str] = field(default_factory=set)
    _peaks: dict[str, Peaks] = field(default_factory=dict)

    @cached_property
    def held(self) -> dict[str, list[Target]]:
        """The targets that have a table of each op, newest first."""
        pieces = targets.used_pieces(self.snapshot).filter(pl.col("op").is_in(KINDS))
        found = defaultdict(list)
        for op, target in targets.oldest_first(self.snapshot, pieces)[::-1]:
            found[op].append(target)
        return dict(found)

    @cached_property
    def _datasets(self) -> dict[tuple[str, Target], tuple[str, str | None]]:
        """The id and the timing method of each op's table on each target."""
        pieces = targets.usual_pieces(self.snapshot).sort("timing_method", "dataset_id")
        rows = pieces.select("op", "dataset_id", "timing_method", *TARGET).rows()
        return {(op, Target(*names)): (its_id, method) for op, its_id, method, *names in rows}

    @cached_property
    def _of_files(self) -> set[Target]:
        swept = targets.used_pieces(self.snapshot).filter(
            pl.col("framework") != "torch", source="sweeps"
        )
        return {Target(*names) for names in swept.select(TARGET).rows()}

    @cached_property
    def offered(self) -> list[Target]:
        """The targets of an engine that have a table of some op that a model needs."""
        engines = {one for op, its in self.held.items() if op != "nccl" for one in its}
        return sorted(engines, key=str)

    def timed_ops(self, hardware: str) -> set[str]:
        return self._timed_ops.get(hardware, set())

    @cached_property
    def _timed_ops(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for op, its in self.held.items():
            for target in its:
                found[target.hardware].add(op)
        return found

    def has_tables(self, hardware: str) -> bool:
        """Tables of collectives alone do not count."""
        return bool(self.timed_ops(hardware) - {"nccl", "custom_allreduce"})

    @cached_property
    def timed_devices(self) -> list[str]:
        return sorted(filter(self.has_tables, {one.hardware for one in self.offered}))

    def peaks(self, hardware: str) -> Peaks:
        if hardware not in self._peaks:
            self._peaks[hardware] = Peaks.of(self.snapshot.catalog, hardware)
        return self._peaks[hardware]

    def files(self) -> set[str]:
        """The ids of those whose timings have been used."""
        return {file for one in self.sources for file in self._pieces_of(*one[:2])["file_id"]}

    def price(self, target: Target, calls: Sequence[tuple[Call, int]]) -> list[Prices]:
        """Each call comes with the number of steps that it stands for. Alike ones go at once."""
        found, alike = {}, defaultdict(list)
        for place, (call, steps) in enumerate(calls):
            if call.op:
                alike[call.op, call.labels, call.dtypes].append(place)
            else:
                found[place] = Prices.by_roofline(np.full(steps, call.roofline_ms))
        for places in alike.values():
            its = [calls[place] for place in places]
            ends, first = np.cumsum([steps for _, steps in its]), its[0][0]
            sizes = {name: np.empty(ends[-1]) for name in first.sizes}
            spans = [slice(end - steps, end) for end, (_, steps) in zip(ends, its, strict=True)]
            for span, (call, _) in zip(spans, its, strict=True):
                for name, size in call.sizes.items():
                    sizes[name][span] = size
            prices = self._priced(target, first, sizes)
            found |= {place: prices[span] for place, span in zip(places, spans, strict=True)}
        return [found[place] for place in range(len(calls))]

    def _priced(self, target: Target, call: Call, sizes: Mapping[str, Array]) -> Prices:
        assert call.op
        peaks, kind = self.peaks(target.hardware), KINDS[call.op]
        usable = [one for one in call.dtypes if all(map(peaks.tflops, one[:1]))] or [*call.dtypes]
        rooflines = {
            dtypes: kind.roofline_ms(sizes, _labels(call.op, call, dtypes), peaks)
            for dtypes in usable[:1]
        }
        prices = Prices.by_roofline(rooflines[usable[0]].copy())
        least = np.full(len(prices.ms), np.inf)
        for cost, source in self._ranked(target, call.op, tuple(usable)):
            if not (rows := np.flatnonzero(least > cost)).size:
                break
            if not (table := self._table(source, call)):
                continue
            found, distance = table.look_up({name: size[rows] for name, size in sizes.items()})
            if not (is_nearer := cost + distance < least[rows]).any():
                continue
            if source.dtypes not in rooflines:
                labels = _labels(call.op, call, source.dtypes)
                rooflines[source.dtypes] = kind.roofline_ms(sizes, labels, peaks)
            is_timed = table.is_as_timed & ~found.apart.any(axis=1)
            basis = np.where(is_timed, "measured", "interpolated").astype(object)
            basis[found.outside > 0] = "extrapolated"
            rows, is_own = rows[is_nearer], _is_own(source, target)
            least[rows] = cost + distance[is_nearer]
            prices.roofline_ms[rows] = rooflines[source.dtypes][rows]
            # Rounding gives a measured shape its very timing back.
            prices.ms[rows] = (prices.roofline_ms[rows] * np.exp(found.values[is_nearer])).round(12)
            prices.basis[rows] = basis[is_nearer] if is_own else "borrowed"
            prices.source[rows] = self._place(source)
        return prices

    def octaves_apart(
        self,
        target: Target,
        call: Call,
        sizes: Mapping[str, Array],
        counts: Callable[[Target], bool],
    ) -> Array:
        """How far each shape is from the timings of the tables that count, in its farthest size."""
        assert call.op
        least = np.full(len(next(iter(sizes.values()))), np.inf)
        for _, source in self._ranked(target, call.op, call.dtypes):
            if counts(source.target) and (table := self._table(source, call)):
                found, of_model = table.look_up(sizes)
                least = np.minimum(least, np.where(of_model, np.inf, found.apart.max(axis=1)))
        return least

    def _ranked(self, *asked: Any) -> list[tuple[float, Source]]:
        if asked not in self._rankings:
            self._rankings[asked] = sorted(self._candidates(*asked), key=lambda pair: pair[0])
        return self._rankings[asked]

    def _candidates(
        self, target: Target, op: str, dtypes: Sequence[Dtypes]
    ) -> Iterator[tuple[float, Source]]:
        for its_op in filter(None, (op, KINDS[op].stand_in)):
            for cost, other in self._near(target, its_op):
                dataset_id, stated = self._datasets[its_op, other]
                for choice, its in enumerate(dtypes):
                    method = method_for(stated, next(iter(its), None))
                    is_eager = "eager" in (method or "") and not (self.as_timed and other == target)
                    more = choice * _OTHER_DTYPE + is_eager * _EAGER + (its_op != op) * _STAND_IN
                    yield cost + more, Source(its_op, other, its, dataset_id, method)

    def _near(self, target: Target, op: str) -> Iterator[tuple[float, Target]]:
        """Of one framework: the version named, then later ones from the nearest, then earlier."""
        held, own = self.held.get(op, []), self.peaks(target.hardware)
        apart = {one.hardware: own.distance(self.peaks(one.hardware)) for one in held}
        # A table carries over only from a device whose rates are known.
        known = [name for name in apart if self.peaks(name).is_rated]
        near = {target.hardware, *sorted(known, key=apart.__getitem__)[:_MOST_DEVICES]}
        wanted = targets.version_order(target.framework_version)
        for hardware, framework in dict.fromkeys((one.hardware, one.framework) for one in held):
            if hardware not in near:
                continue
            its = [one for one in held if (one.hardware, one.framework) == (hardware, framework)]
            if framework == target.framework and target.framework_version:
                its = _from(its, target.framework_version, wanted)
            cost: float = (framework not in (target.framework, "nccl")) * _OTHER_FRAMEWORK
            is_foreign = (hardware, framework) != (target.hardware, target.framework)
            cost += (is_foreign and self._of_files.issuperset(its)) * _PROVIDER_FILE
            cost += (hardware != target.hardware) * (_OTHER_DEVICE + apart[hardware])
            yield from ((cost + _OTHER_VERSION * (1 - 0.5**n), one) for n, one in enumerate(its))

    def _pieces_of(self, op: str, target: Target) -> pl.DataFrame:
        if (op, target) not in self._pieces:
            self._pieces[op, target] = targets.pieces_of(self.snapshot, op, target)
        return self._pieces[op, target]

    def _table(self, source: Source, call: Call) -> Table | None:
        if (key := (source, call.labels)) not in self._tables:
            pieces = self._pieces_of(source.op, source.target)
            is_scaled = (source.op, source.dtypes) == ("gemm", ("fp8",))
            reader = TableReader(
                self.snapshot,
                pieces,
                _labels(source.op, call, source.dtypes),
                self.peaks(source.target.hardware),
                self._pieces_of("computescale", source.target) if is_scaled else pieces.clear(),
            )
            self._tables[key] = reader.table(partial(self._reading, source.target))
        return self._tables[key]

    def _reading(self, target: Target) -> None:
        if (name := target.hardware) not in self._told:
            self._told.add(name)
            self.say(f"Reading the kernel tables of {name}, once.")

    def _place(self, source: Source) -> int:
        if source not in self.sources:
            self.sources.append(source)
        return self.sources.index(source)


def _from(newest_first: list[Target], version: str, wanted: tuple[int, object]) -> list[Target]:
    """A name that is no version, such as a nightly's, takes the newest unless a table has it."""
    later = [t for t in newest_first if targets.version_order(t.framework_version) >= wanted]
    exact = [one for one in newest_first if one.framework_version == version]
    return list(dict.fromkeys([*exact, *(later[::-1] if wanted[0] else ()), *newest_first]))


def _labels(op: str, call: Call, dtypes: Dtypes) -> dict[str, str]:
    return dict(call.labels) | dict(zip(OPS[op].dtype_columns, dtypes, strict=True))


def _is_own(source: Source, target: Target) -> bool:
    its = source.target
    return its.hardware == target.hardware and its.framework in (target.framework, "nccl")
