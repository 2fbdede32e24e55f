"""Estimates for one op on one target of a release: measured where it can be, refused if it must."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path

import polars as pl

from perflake.warehouse import ids
from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog import roofline
from perflake.warehouse.catalog.kernel_columns import IMPLEMENTATION_COLUMNS, WHEN_ABSENT
from perflake.warehouse.errors import UsageError
from perflake.warehouse.models.kernels import queries
from perflake.warehouse.models.kernels.model import FEWEST_SHAPES, Model, Parameters
from perflake.warehouse.models.kernels.recipes import RECIPES, Recipe
from perflake.warehouse.snapshot import Snapshot

RESULT = pl.Schema(
    {
        **dict.fromkeys(("latency_ms", "low_ms", "high_ms"), pl.Float64()),
        **dict.fromkeys(("basis", "reason"), pl.String()),
        "nearest": pl.List(pl.String),
    }
)

_FEWEST_IN_A_GROUP = 6
# A measurement's interval. In the public corpus, repeats differ by 0.7% at the median, 5% at p95.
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
        op, columns, latency = self.recipe.op, self.recipe.columns, pl.col("latency_ms")
        rows = targets.without_errors(
            self.snapshot.kernel_rows(self.pieces), self.snapshot, self.pieces
        )
        names = rows.collect_schema().names()
        kernel = [name for name in names if name in IMPLEMENTATION_COLUMNS]
        return (
            rows.filter(latency > 0)
            .with_columns(
                pl.col(name).fill_null(WHEN_ABSENT[name]) for name in columns if name in WHEN_ABSENT
            )
            .with_columns(
                pl.col(name).cast(op.relation[name].dtype) for name in (*columns, "file_id")
            )
            .drop_nulls(columns)
            .sort("latency_ms", "file_id", "source_row")
            .group_by(*columns, *kernel)
            .agg(
                latency.median(),
                pl.col("file_id", "source_row").get((pl.len() - 1) // 2),
                low_ms=latency.quantile(0.05),
                high_ms=latency.quantile(0.95),
            )
            .sort(*columns, "latency_ms", "source_row")
            .unique(columns, keep="first", maintain_order=True)
            .drop(kernel)
            .collect()
        )

    @cached_property
    def _learnable(self) -> pl.DataFrame:
        return self.timings.filter(pl.len().over(self.recipe.groups) >= _FEWEST_IN_A_GROUP)

    @cached_property
    def key(self) -> str:
        """Of the timings and of the code that fits them."""
        rows = ids.row_hashes(self.timings, (*self.recipe.columns, "latency_ms"))
        return ids.digest(self.recipe.op.name, ids.rows_fingerprint(rows), _code())

    @cached_property
    def model(self) -> Model | None:
        """From the cache, where it is plain JSON. None if there are too few timings."""
        if self._learnable.height < FEWEST_SHAPES:
            return None
        name = f"models/{self.key}.json"
        checksum, _, body = self.snapshot.read_cache(name).partition(b"\n")
        if checksum == _checksum(body):
            return Model(self.recipe, self._learnable, Parameters(**json.loads(body)))
        model = Model.fit(self.recipe, self._learnable)
        body = json.dumps(asdict(model.parameters)).encode()
        self.snapshot.write_cache(name, _checksum(body) + b"\n" + body)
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
        learnt = rest.join(self._learnable.select(groups).unique(), on=groups, how="semi")
        estimated = [self._modelled(learnt, self.model)] if learnt.height and self.model else []
        answered = (
            pl.concat([RESULT.to_frame(), measured, *estimated], how="diagonal")
            .select("place", *RESULT)
            .drop("reason")
        )
        why = pl.format(
            "{} has too few timings of {}. {}",
            pl.lit(str(self.target)),
            _listed(groups),
            pl.lit(self._evidence),
        )
        is_refused = pl.col("basis").is_null()
        return (
            asked.join(answered, on="place", how="left", maintain_order="left")
            .with_columns(
                pl.col("basis").fill_null("refused"),
                reason=pl.when(is_refused).then(pl.coalesce("reason", why)),
            )
            .select(*columns, *RESULT)
        )

    @cached_property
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

    def _modelled(self, shapes: pl.DataFrame, model: Model) -> pl.DataFrame:
        found, cost = model.predict(shapes), self.recipe.op.cost
        assert cost
        on_device = shapes.with_columns(hardware=pl.lit(self.target.hardware))
        if "op_name" not in shapes.columns:  # which the cost of a collective asks for
            on_device = on_device.with_columns(op_name=pl.lit("all_reduce"))
        floor = roofline.floor_ms(on_device, cost, self.snapshot.catalog.devices)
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


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


@cache
def _code() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
