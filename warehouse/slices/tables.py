"""What a slice holds of each table, apart from the kernel tables.

A table is empty unless it has a rule here, so one that is added later gives nothing away. A rule
keeps a row only if all that the row tells of is in the slice.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from perflake.warehouse.catalog.names import KINDS, Catalog
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.ops import op_of
from perflake.warehouse.catalog.publishers import SKYPILOT
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations import prices, serving, sweeps, tables, trends, views
from perflake.warehouse.catalog.relations.slices import SLICE
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import database
from perflake.warehouse.slices.chosen import PIECE, Chosen
from perflake.warehouse.slices.filter import OF_KERNEL_ROWS, precisions

LEFT_EMPTY = (*views.JOURNAL, tables.RETRACTIONS, tables.TOO_FAST)
"""These tell of the lake as a whole: its upkeep, what it took out, and what it estimates."""

ACROSS_FILES = (
    "files_disagree",
    "incomplete_collection",
    "revision_lost_shapes",
    "same_rows_other_label",
    "version_lost_shapes",
    tables.TOO_FAST_CHECK,
)
"""The checks whose explanations quote other files than the one that they are on."""

UNEXPLAINED = "Its explanation is left out, because it may quote rows from outside this slice."

_OF_A_WHOLE_FILE = (
    "supplied",
    "supplied_by",
    "overridden",
    "mapped",
    "inferred",
    "names_used",
    "rows_in",
    "rows_loaded",
    "rows_quarantined",
)


@dataclass(frozen=True)
class Slice:
    chosen: Chosen
    with_own_prices: bool = False
    _tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def __getitem__(self, relation: Relation) -> pl.DataFrame:
        if relation.name not in self._tables:
            rows = RULES[relation](self) if relation in RULES else relation.frame()
            self._tables[relation.name] = relation.conform(rows)
        return self._tables[relation.name]

    def of_lake(self, relation: Relation, *conditions: pl.Expr) -> pl.DataFrame:
        rows = self.chosen.snapshot.scan(relation).filter(True, *conditions)
        return rows.collect(engine="streaming")

    def has(self, relation: Relation, column: str, as_: str | None = None) -> pl.Expr:
        """Whether a row's value is among those that the slice has in a table's column."""
        return is_among(as_ or column, self[relation][column].drop_nulls().unique())

    @property
    def in_whole_file(self) -> pl.Expr:
        return is_among("file_id", self.chosen.whole_files)

    @cached_property
    def facts(self) -> dict[str, pl.DataFrame]:
        return database.facts_of(self.chosen.snapshot.lake, self.chosen.snapshot.release)

    @cached_property
    def may_pass_on(self) -> pl.Expr:
        """Of a price. A list may be private too, so a filter's sources hold for all but one."""
        public = self.chosen.snapshot[tables.FILES].filter(source=SKYPILOT.name)
        lists = pl.concat([self.chosen.files["file_id"], public["file_id"]])
        return is_among("file_id", lists) | (pl.col("provider").is_null() & self.with_own_prices)

    @cached_property
    def unpriced(self) -> pl.Series:
        """The runs' hardware whose price stays behind. The next best would give other costs."""
        offers = self.of_lake(prices.PRICES, self.has(serving.RUNS, "hardware"))
        is_own = pl.col("provider").is_null()
        decisive = offers.filter(is_own | ~is_own.any().over("hardware"))
        return decisive.filter(~self.may_pass_on)["hardware"].unique().sort()


Rule = Callable[[Slice], pl.DataFrame]
RULES: dict[Relation, Rule] = {}


def _rule(relation: Relation) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.setdefault(relation, rule)


def _only_if(condition: pl.Expr, *columns: str) -> pl.Expr:
    return pl.when(condition).then(pl.col(columns))


def _of_whole_files(relation: Relation) -> Rule:
    return lambda part: part.of_lake(relation, part.in_whole_file)


# Nothing says which model or device such a row is about, so only a filter on sources takes it.
RULES |= {
    relation: _of_whole_files(relation)
    for relation in (
        tables.QUARANTINE,
        tables.COLLECTIONS,
        tables.REUSE,
        tables.MODEL_CONFIGS,
        sweeps.UNMEASURED,
    )
}


# Serving runs


@_rule(serving.RUNS)
def _runs(part: Slice) -> pl.DataFrame:
    """The `extra` of a run that was a claim is its quote."""
    may_quote = pl.col("claim_id").is_null() | part.in_whole_file
    return part.chosen.runs.with_columns(_only_if(may_quote, "extra"))


@_rule(serving.RUN_METRICS)
def _metrics(part: Slice) -> pl.DataFrame:
    return part.of_lake(serving.RUN_METRICS, part.has(serving.RUNS, "run_id"))


@_rule(serving.CLAIMS)
def _claims(part: Slice) -> pl.DataFrame:
    claims = part.of_lake(serving.CLAIMS, part.in_whole_file | part.has(serving.RUNS, "claim_id"))
    return claims.with_columns(
        _only_if(part.in_whole_file, "quote", "reason", "proposal"),
        _only_if(part.has(serving.RUNS, "run_id", as_="duplicate_of"), "duplicate_of"),
    )


@_rule(serving.REVIEWS)
def _reviews(part: Slice) -> pl.DataFrame:
    return part.of_lake(serving.REVIEWS, part.has(serving.CLAIMS, "claim_id")).drop("note")


@_rule(trends.SERIES)
def _series(part: Slice) -> pl.DataFrame:
    """Only a series that has the same dated runs here as in the lake."""
    its = part.has(serving.RUNS, "series_id")
    counted = (its, pl.col("duplicate_of").is_null(), pl.col("measured_on").is_not_null())
    both = (part.chosen.snapshot.scan(serving.RUNS), part[serving.RUNS].lazy())
    runs = pl.concat(side.filter(counted).select("series_id", "run_id") for side in both).collect()
    differing = runs.filter(pl.col("run_id").is_unique())["series_id"]
    return part.of_lake(trends.SERIES, its, ~is_among("series_id", differing))


@_rule(trends.CANDIDATES)
def _candidates(part: Slice) -> pl.DataFrame:
    return part.of_lake(trends.CANDIDATES, part.has(trends.SERIES, "series_id"))


@_rule(trends.CHANGES)
def _changes(part: Slice) -> pl.DataFrame:
    return part.of_lake(trends.CHANGES, part.has(trends.SERIES, "series_id")).drop("reason")


@_rule(trends.ACKNOWLEDGEMENTS)
def _acknowledgements(part: Slice) -> pl.DataFrame:
    in_force = part.has(trends.CHANGES, "acknowledged_as", as_="change_id")
    return part.of_lake(trends.ACKNOWLEDGEMENTS, in_force).drop("reason")


# Kernel tables


@_rule(tables.PIECES)
def _pieces(part: Slice) -> pl.DataFrame:
    return part.chosen.pieces.drop("part")


@_rule(tables.DATASETS)
def _datasets(part: Slice) -> pl.DataFrame:
    """The lake's own row, where the dataset has the same pieces, with the slice's counts."""
    counts, same = ("row_count", "flagged_rows"), ("dataset_id", "fingerprint")
    as_chosen = part.chosen.tables.group_by("dataset_id").agg(
        pl.exclude("fingerprint", "measured_on").first(),
        pl.col("fingerprint").sort().str.join("+"),
        pl.max("measured_on"),
    )
    taken = part.chosen.pieces.group_by("dataset_id").agg(pl.sum(*counts), pl.any("is_cut"))
    return (
        tables.DATASETS.conform(as_chosen)
        .update(part.of_lake(tables.DATASETS), on=same)
        .drop(counts)
        .join(taken, on="dataset_id")
        .with_columns(_only_if(~pl.col("is_cut"), "fingerprint"))
        .sort("op", *TARGET, "dataset_id")
    )


@_rule(tables.COMPARISONS)
def _comparisons(part: Slice) -> pl.DataFrame:
    """Only where both versions have the same tables here as in the lake."""
    table, chosen = ("op", *TARGET), part.chosen
    both = (chosen.all_pieces.filter(tables.COUNTS), chosen.tables)
    pieces = pl.concat(side.select(*table, *PIECE) for side in both)
    whole = pieces.filter(pl.struct(PIECE).is_duplicated().all().over(table))
    found = part.of_lake(tables.COMPARISONS)
    for version in ("framework_version", "base_version"):
        found = found.join(whole, left_on=(*table[:-1], version), right_on=table, how="semi")
    if not chosen.filter.cuts_tables:
        return found
    of_ops = (_with_precisions(rows) for rows in found.drop_nulls("dtype").partition_by("op"))
    kept = (rows.filter(chosen.filter.on(OF_KERNEL_ROWS)).select(found.columns) for rows in of_ops)
    return pl.concat([found.clear(), *kept])


def _with_precisions(of_op: pl.DataFrame) -> pl.DataFrame:
    op, words = op_of(of_op["op"][0], ()), pl.col("dtype").str.split("/")
    dtypes = {
        name: words.list.get(place, null_on_oob=True).replace("None", None)
        for place, name in enumerate(op.dtype_columns)
    }
    return of_op.with_columns(**dtypes).with_columns(**precisions(op, dtypes))


@_rule(tables.REGRESSIONS)
def _regressions(part: Slice) -> pl.DataFrame:
    return part[tables.COMPARISONS].filter(verdict="slower")


@_rule(sweeps.MEASUREMENTS)
def _measurements(part: Slice) -> pl.DataFrame:
    return part.chosen.on_kernel_rows(_with_held(part, sweeps.MEASUREMENTS))


@_rule(sweeps.EVIDENCE)
def _evidence(part: Slice) -> pl.DataFrame:
    """Only where the original timing is in the slice too."""
    return part.chosen.on_kernel_rows(_with_held(part, sweeps.EVIDENCE)).join(
        part.chosen.pieces.filter(~pl.col("is_cut")),
        left_on=("finding_file_id", "original_dataset_id"),
        right_on=PIECE,
        how="semi",
    )


@_rule(sweeps.PROVIDERS)
def _providers(part: Slice) -> pl.DataFrame:
    has_run = part.has(sweeps.MEASUREMENTS, "provider_sha256", as_="sha256")
    is_allowed = is_among("file_id", part.chosen.files["file_id"])
    return part.of_lake(sweeps.PROVIDERS, has_run, part.has(tables.PIECES, "framework"), is_allowed)


def _with_held(part: Slice, relation: Relation) -> pl.DataFrame:
    """The rows of the kernel tables' files. The lake holds back those of a copy."""
    its = part.has(tables.PIECES, "file_id")
    held = [part.chosen.snapshot.held_back(relation)] * part.chosen.pieces["stands_in"].any()
    return pl.concat([part.of_lake(relation, its), *held]).filter(its)


# Findings


@_rule(tables.FINDINGS)
def _findings(part: Slice) -> pl.DataFrame:
    """Every finding on a run, a kernel row or a table of the slice stays, if only by its name."""
    on_nothing = pl.all_horizontal(pl.col("run_id", "dataset_id").is_null())
    on_runs_and_files = part.of_lake(
        tables.FINDINGS, part.has(serving.RUNS, "run_id") | (on_nothing & part.in_whole_file)
    )
    pieces = part.chosen.pieces.select(*PIECE, "is_cut")
    on_pieces = _with_held(part, tables.FINDINGS).join(pieces, on=PIECE, maintain_order="left")
    is_on_a_row = pl.col("source_row").is_not_null()
    in_doubt = pl.col("is_cut") & is_on_a_row
    found = (
        on_runs_and_files.with_columns(is_cut=False),
        on_pieces.filter(~in_doubt),
        part.chosen.on_kernel_rows(on_pieces.filter(in_doubt)),
    )
    may_quote_others = is_among("check", ACROSS_FILES) | (pl.col("is_cut") & ~is_on_a_row)
    words = pl.when(may_quote_others).then(pl.lit(UNEXPLAINED)).otherwise("explanation")
    return pl.concat(found).with_columns(explanation=words)


# Prices and the catalog


@_rule(prices.PRICES)
def _prices(part: Slice) -> pl.DataFrame:
    is_wanted = part.has(serving.RUNS, "hardware") | part.in_whole_file
    is_priced = ~is_among("hardware", part.unpriced)
    return part.of_lake(prices.PRICES, is_wanted, is_priced, part.may_pass_on)


@_rule(prices.INSTANCES)
def _instances(part: Slice) -> pl.DataFrame:
    place = pl.concat_str("file_id", "source_row", separator=":")
    priced = part[prices.PRICES].select(place).to_series()
    return part.of_lake(prices.INSTANCES, part.in_whole_file | place.is_in(priced.implode()))


@_rule(tables.HARDWARE_CATALOG)
def _hardware(part: Slice) -> pl.DataFrame:
    is_used = (part.has(one, "hardware") for one in (serving.RUNS, tables.PIECES, prices.PRICES))
    return part.of_lake(tables.HARDWARE_CATALOG, pl.any_horizontal(is_used))


@_rule(tables.ALIASES)
def _aliases(part: Slice) -> pl.DataFrame:
    """Only perflake's own spellings, since those of perflake.toml may be code names."""
    built_in = tables.ALIASES.frame(
        {"kind": kind, "alias": alias, "name": name}
        for (kind, alias), name in Catalog.build().aliases.items()
    )
    is_used = (
        (pl.col("kind") == kind) & part.has(relation, column, as_="name")
        for relation in (serving.RUNS, tables.PIECES)
        for column, kind in KINDS.items()
        if column in relation.schema
    )
    used = part.of_lake(tables.ALIASES, pl.any_horizontal(is_used))
    return used.join(built_in, on=built_in.columns, how="semi")


@_rule(tables.METRIC_CATALOG)
def _metric_catalog(part: Slice) -> pl.DataFrame:
    return part.of_lake(tables.METRIC_CATALOG)


# Lineage


@_rule(tables.FILES)
def _files(part: Slice) -> pl.DataFrame:
    """Exactly the files that a row of the slice came from."""
    others = (one for one in RULES if "file_id" in one.schema and one is not tables.FILES)
    files = part.of_lake(
        tables.FILES, pl.any_horizontal(part.has(one, "file_id") for one in others)
    )
    return files.with_columns(_only_if(part.in_whole_file, *_OF_A_WHOLE_FILE))


@_rule(views.RELEASES)
def _releases(part: Slice) -> pl.DataFrame:
    """The dates of this release and of those that brought its files. Messages name any source."""
    numbers = [part.chosen.snapshot.release.number, *part[tables.FILES]["added_in"].unique()]
    log = part.facts[views.RELEASES.name].filter(pl.col("release").is_in(numbers))
    return log.select("release", "created_at", "expired")


@_rule(views.EDGES)
def _edges(part: Slice) -> pl.DataFrame:
    ops = ({*pieces["op"]} for pieces in (part.chosen.snapshot[tables.PIECES], part.chosen.pieces))
    absent = {f"kernels.{op}" for op in next(ops) - next(ops)}
    return part.facts[views.EDGES.name].filter(~is_among("downstream", absent))


@_rule(views.LAKE)
def _lake(part: Slice) -> pl.DataFrame:
    """The stamp has the lake's folder and tags in it."""
    return part.facts[views.LAKE.name].select("release", "format")


@_rule(SLICE)
def _slice(part: Slice) -> pl.DataFrame:
    release = part.chosen.snapshot.release
    return SLICE.frame(
        {"release": release.number, "created_at": release.created_at, "key": key, "value": value}
        for key, value in part.chosen.filter.terms
    )
