"""Estimates for one op on one target of a release: measured where it can be, refused if it must."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

import polars as pl

from perflake.warehouse import ids
from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.analysis.timings import MIDDLE_ROW, Timings, fastest
from perflake.warehouse.catalog import roofline, timing
from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.errors import UsageError
from perflake.warehouse.models import cached
from perflake.warehouse.models.kernels import code_version, queries
from perflake.warehouse.models.kernels.model import FEWEST_SHAPES, Model, Parameters
from perflake.warehouse.models.kernels.recipes import RECIPES, Recipe
from perflake.warehouse.snapshot import Snapshot

RESULT = pl.Schema(
    {
        "latency_ms": pl.Float64(),
        "low_ms": pl.Float64(),
        "high_ms": pl.Float64(),
        "basis": pl.String(),
        "reason": pl.String(),
        "nearest": pl.List(pl.String),
    }
)

_FEWEST_IN_A_GROUP = 6
# The least half-width of a measurement's interval. In the public corpus, repeats differ by 0.7%
# at the median and by 5% at the 95th percentile.
_REPEAT_NOISE = 0.03


def recipe_of(op: str) -> Recipe:
    if op not in RECIPES:
        raise UsageError(f"{op} cannot be estimated. These ops can: {', '.join(RECIPES)}.")
    return RECIPES[op]


@dataclass
class Estimator:
    snapshot: Snapshot
    recipe: Recipe
    target: Target

    @classmethod
    def of(cls, snapshot: Snapshot, op: str, target: str | Target) -> "Estimator":
        recipe = recipe_of(op)
        return cls(
            snapshot,
            recipe,
            target if isinstance(target, Target) else targets.resolve(snapshot, op, target),
        )

    @cached_property
    def pieces(self) -> pl.DataFrame:
        return targets.pieces_of(self.snapshot, self.recipe.op.name, self.target)

    @cached_property
    def timings(self) -> pl.DataFrame:
        """Each shape's median, by its fastest kernel, with the source of its middle row."""
        columns, latency = self.recipe.columns, pl.col("latency_ms")
        spread = latency.quantile(0.05).alias("low_ms"), latency.quantile(0.95).alias("high_ms")
        medians = (
            Timings.of(self.snapshot, self.pieces)
            .medians(MIDDLE_ROW, *spread)
            .select(*columns, "latency_ms", "file_id", "source_row", "low_ms", "high_ms")
            .drop_nulls(columns)
            .sort("source_row", "file_id")
        )
        return fastest(medians.collect(), columns).sort(columns)

    @cached_property
    def _learnable(self) -> pl.DataFrame:
        return self.timings.filter(pl.len().over(self.recipe.groups) >= _FEWEST_IN_A_GROUP)

    @cached_property
    def key(self) -> str:
        """A hash of all that a model depends on, which names it in the cache and in backtests.

        The recipe, the cost model and the device's peaks count by what they give for the timings.
        """
        recipe = self.recipe
        features = (*recipe.sizes.values(), *recipe.work, *recipe.hints, *recipe.steps)
        inputs = self.timings.select(
            *recipe.columns,
            "latency_ms",
            *(feature.alias(f"feature {n}") for n, feature in enumerate(features)),
            floor_ms=self._floor_ms(self.timings),
        )
        rows = ids.rows_fingerprint(ids.row_hashes(inputs, inputs.columns))
        return ids.digest(code_version(), recipe.op.name, recipe.op.axis, rows)

    @cached_property
    def model(self) -> Model | None:
        """The fitted model, which is cached as JSON. It is None if there are too few timings."""
        if self._learnable.height < FEWEST_SHAPES:
            return None
        name = f"{self.key}.json"
        if body := cached.read(self.snapshot, name):
            return Model(self.recipe, self._learnable, Parameters(**json.loads(body)))
        model = Model.fit(self.recipe, self._learnable)
        cached.write(self.snapshot, name, json.dumps(asdict(model.parameters)).encode())
        return model

    def estimate(self, shapes: pl.DataFrame) -> pl.DataFrame:
        """A row for each shape, in order: its columns, and those of RESULT."""
        columns, groups = self.recipe.columns, self.recipe.groups
        asked = queries.prepared(shapes, self.recipe, self.timings, self.snapshot.catalog)
        asked = asked.with_row_index("place")
        valid = asked.filter(pl.col("reason").is_null()).drop("reason")
        measured = valid.join(self.timings, on=columns).with_columns(
            low_ms=pl.min_horizontal("low_ms", pl.col("latency_ms") * (1 - _REPEAT_NOISE)),
            high_ms=pl.max_horizontal("high_ms", pl.col("latency_ms") * (1 + _REPEAT_NOISE)),
            basis=pl.lit("measured"),
            nearest=pl.concat_list(self.described),
        )
        rest = valid.join(measured, on="place", how="anti")
        rest = rest.filter(~self._is_empty)
        learnt = rest.join(self._learnable.select(groups).unique(), on=groups, how="semi")
        estimated = [self._modelled(learnt, self.model)] if learnt.height and self.model else []
        answered = (
            pl.concat([RESULT.to_frame(), measured, *estimated], how="diagonal")
            .select("place", *RESULT)
            .drop("reason")
        )
        is_refused = pl.col("basis").is_null()
        return (
            asked.join(answered, on="place", how="left", maintain_order="left")
            .with_columns(
                pl.col("basis").fill_null("refused"),
                reason=pl.when(is_refused).then(pl.coalesce("reason", self._why_refused)),
            )
            .select(*columns, *RESULT)
        )

    def method_warning(self, shapes: pl.DataFrame) -> str | None:
        """A model learns from its whole table, so the usual method counts beside the shapes'."""
        dtypes = {*shapes[self.recipe.op.dtype_columns[0]].drop_nulls()}
        return timing.mixture(
            (dtype or "the rest of the table", timing.method_for(method, dtype))
            for method in self.pieces["timing_method"].unique().sort()
            for dtype in (*sorted(dtypes), None)
        )

    @cached_property
    def _why_refused(self) -> pl.Expr:
        """The reason for a valid shape that has neither a timing nor an estimate."""
        target, group = pl.lit(str(self.target)), _listed(self.recipe.groups)
        few = pl.format("{} has too few timings of {}. {}", target, group, pl.lit(self._evidence))
        empty = f"{self.recipe.op.axis} is 0, so there is no work to time. It must be 1 or more."
        return pl.when(self._is_empty).then(pl.lit(empty)).otherwise(few)

    @cached_property
    def _is_empty(self) -> pl.Expr:
        """Tables may hold a size of 0. But only a decode step does any work there."""
        axis = self.recipe.op.axis or ""
        return (pl.col(axis) == 0) & (axis != "step")

    @property
    def _evidence(self) -> str:
        if self._learnable.height < FEWEST_SHAPES:
            return f"It needs {FEWEST_SHAPES} shapes, and {_FEWEST_IN_A_GROUP} of this kind."
        held = (
            f"{name} {', '.join(map(str, self._learnable[name].unique().sort()))}"
            for name in self.recipe.groups
        )
        return f"It has {'; '.join(held)}, though perhaps not in every combination."

    @property
    def described(self) -> pl.Expr:
        latency = pl.col("latency_ms").round_sig_figs(4)
        return pl.format(
            "{}: {} ms ({} {})", _listed(self.recipe.columns), latency, "file_id", "source_row"
        )

    @cached_property
    def _descriptions(self) -> pl.Series:
        return self._learnable.select(self.described).to_series()

    def _floor_ms(self, shapes: pl.DataFrame) -> pl.Series:
        assert self.recipe.op.cost
        name = self.target.hardware
        on_device = shapes.with_columns(hardware=pl.lit(name))
        if "op_name" not in shapes.columns:  # The cost model of a collective needs it.
            on_device = on_device.with_columns(op_name=pl.lit("all_reduce"))
        device = self.snapshot.catalog.devices.get(name, Device())
        return roofline.floor_ms(on_device, self.recipe.op.cost, {name: device})

    def _modelled(self, shapes: pl.DataFrame, model: Model) -> pl.DataFrame:
        found, floor = model.predict(shapes), self._floor_ms(shapes)
        lift = (floor / found["latency_ms"]).clip(lower_bound=1)
        nearest = self._descriptions.gather(found["nearest"].explode()).reshape((found.height, -1))
        return shapes.with_columns(
            latency_ms=found["latency_ms"] * lift,
            low_ms=pl.max_horizontal(found["low_ms"] * lift, floor),
            high_ms=found["high_ms"] * lift,
            basis=found["is_beyond"].replace_strict({True: "extrapolated", False: "interpolated"}),
            nearest=nearest.arr.to_list(),
        )


def _listed(columns: Iterable[str]) -> pl.Expr:
    return pl.concat_str((pl.format(f"{name}={{}}", name) for name in columns), separator=" ")
