"""The search: every candidate is estimated and costed, and the best of each kind is kept."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from perflake.warehouse.models.planning import costs, launch, verdict
from perflake.warehouse.models.planning.candidates import ENGINE, Candidates, Row
from perflake.warehouse.models.planning.question import Question
from perflake.warehouse.models.serving import setups
from perflake.warehouse.models.serving.estimates import throughput
from perflake.warehouse.models.serving.evidence import Say
from perflake.warehouse.models.serving.predictor import RESULT, Predictor
from perflake.warehouse.models.serving.prior import FIGURES
from perflake.warehouse.models.serving.refused import Refused
from perflake.warehouse.snapshot import Snapshot

OPTION = pl.Schema(
    {
        "rank": pl.Int64(),
        "evidence": pl.String(),
        **setups.SCHEMA,
        "replicas": pl.Int64(),
        "total_gpus": pl.Int64(),
        "user_speed": pl.Float64(),
        **RESULT,
        **{f"usd_per_million_tokens{end}": pl.Float64() for end in ("", "_low", "_high")},
        **dict.fromkeys(("usd_per_million_output_tokens", "usd_per_hour"), pl.Float64()),
        **dict.fromkeys(("gpu_hours_per_million", "usd_per_gpu_hour"), pl.Float64()),
        **dict.fromkeys(("price_from", "may_miss", "warning"), pl.String()),
        **dict.fromkeys(("workers_are", "launch_command"), pl.String()),
    }
)

_CONFIGURATION = [name for name in setups.SCHEMA if name != "concurrency"]
_KIND = (*ENGINE, pl.col("prefill_gpus").is_null().alias("is_aggregated"))
# Each round's step of concurrency in octaves, and how many configurations of a kind it tries.
_REFINEMENTS = ((1 / 16, 3), (1 / 128, 1))
SAME_LENGTH = 0.03
_DEAREST_SHOWN = 12  # Times the recommended option's cost


@dataclass(frozen=True)
class Plan:
    question: Question
    release: int
    options: pl.DataFrame
    """OPTION for the cheapest of each kind that meets the limits, the cheapest first."""
    considered: pl.DataFrame
    """Every set-up that was costed, whether or not it meets them."""
    left_out: dict[str, str]
    """Why each device without a candidate has none."""
    table_files: set[str]
    """The ids of the files whose kernel tables priced it."""

    @property
    def obstacle(self) -> str | None:
        """Which limit binds, if nothing meets them all."""
        if self.options.height:
            return None
        return verdict.obstacle(self.question, self.considered, self.left_out)

    @property
    def cost(self) -> str:
        """The column that the recommendation was chosen by."""
        is_priced = self.options["usd_per_million_tokens"].count()
        return "usd_per_million_tokens" if is_priced else "gpu_hours_per_million"

    @property
    def frontiers(self) -> pl.DataFrame:
        """For a chart: each device's cheapest set-up at each speed, within the TTFT limit.

        Measured and estimated set-ups each have a frontier of their own.
        """
        cost, least = pl.col(self.cost), self.options[self.cost][0]
        return (
            self.considered.filter(self.question.limits()["TTFT"], cost <= _DEAREST_SHOWN * least)
            .sort("user_speed", descending=True)
            .filter(cost <= cost.cum_min().over("hardware", "evidence"))
        )


def plan(snapshot: Snapshot, question: Question, say: Say = lambda message: None) -> Plan:
    return _Search(Candidates(Predictor(snapshot, say=say), question)).plan()


@dataclass
class _Search:
    candidates: Candidates

    def plan(self) -> Plan:
        candidates, question = self.candidates, self.candidates.question
        aggregated = self._estimated(candidates.aggregated())
        like_runs = list(candidates.like_runs())
        others = [*candidates.disaggregated(aggregated), *(row for _, row in like_runs)]
        found = pl.concat([aggregated, self._estimated(others)])
        for octaves, count in _REFINEMENTS:
            found = pl.concat([found, self._estimated(self._finer(found, octaves, count))])

        measured = self._measured(like_runs)
        # What was measured is not estimated as well, so no estimate undercuts its own run.
        found = found.join(measured, on=[*setups.SCHEMA], how="anti", nulls_equal=True)
        chosen = self._described(self._best(found, _KIND), "estimated")
        both = costs.cheapest_first(
            pl.concat([self._best(measured, _KIND), chosen], how="diagonal")
        )
        considered = pl.concat(
            [found.with_columns(evidence=pl.lit("estimated")), measured], how="diagonal"
        )
        release, pricer = candidates.predictor.snapshot.release, candidates.predictor.steps.pricer
        options = self._options(both)
        return Plan(
            question, release.number, options, considered, candidates.refusals, pricer.files()
        )

    @cached_property
    def _prices(self) -> pl.DataFrame:
        its = self.candidates
        return costs.prices(its.predictor.snapshot, its.question.prices, its.hardware)

    def _costed(self, options: pl.DataFrame) -> pl.DataFrame:
        return costs.costed(options, self._prices, self.candidates.question)

    def _estimated(self, rows: Iterable[Row]) -> pl.DataFrame:
        """The set-ups that do not queue for the cache, with their profiles, latencies and costs."""
        predictor, kept = self.candidates.predictor, {}
        for row in _in_full(rows).to_dicts():
            with suppress(Refused):
                if (its := predictor.deployment(row)).running == its.concurrency:
                    kept[tuple(row.values())] = its
        asked = pl.DataFrame(list(kept), setups.SCHEMA, orient="row")
        found = predictor.estimated([*kept.values()]).rename({"total_gpus": "deployment_gpus"})
        own = found.select(pl.exclude([*setups.SCHEMA]))
        return self._costed(asked.hstack(own).cast({"deployment_gpus": pl.Int64}))

    def _best(
        self, found: pl.DataFrame, kind: Iterable[str | pl.Expr], count: int = 1
    ) -> pl.DataFrame:
        within = costs.cheapest_first(found.filter(self.candidates.question.is_met))
        within = within.unique(_CONFIGURATION, keep="first", maintain_order=True)
        return within.filter(pl.int_range(pl.len()).over(kind) < count)

    def _finer(self, found: pl.DataFrame, octaves: float, count: int) -> Iterator[Row]:
        """The concurrencies between those that were tried, around the best of each kind.

        Under a load, a little more capacity can spare a whole replica. So those count too that
        would be best if they had it, or if none were idle.
        """
        question, views = self.candidates.question, [found]
        if load := question.requests_per_s:
            hopeful = load / 2 ** (8 * octaves)
            views += (
                costs.costed(found, self._prices, replace(question, requests_per_s=one))
                for one in (None, hopeful)
            )
        best = pl.concat(self._best(view, _KIND, count).select(*setups.SCHEMA) for view in views)
        for row in best.unique(maintain_order=True).to_dicts():
            counts = {max(1, round(row["concurrency"] * 2 ** (n * octaves))) for n in range(-7, 8)}
            yield from (row | {"concurrency": n} for n in sorted(counts - {row["concurrency"]}))

    def _measured(self, like_runs: list[tuple[Row, Row]]) -> pl.DataFrame:
        """The runs of this very workload, with their own figures. Of repeats, the last counts."""
        question, last = self.candidates.question, {}
        for run, row in sorted(like_runs, key=lambda pair: _recency(pair[0])):
            if _answers(run, row, question):
                last[_in_full([row]).row(0)] = run
        asked = pl.DataFrame(list(last), setups.SCHEMA, orient="row")
        runs = pl.DataFrame([*last.values()], self.candidates.runs.schema)
        figures = {f"{name}_ms": runs[f"measured_{name}_ms"] for name in FIGURES}
        found = self._described(asked, "measured").with_columns(**figures)
        return self._costed(
            found.with_columns(
                # Another operator's run of the same set-up is still expected in the interval.
                *(pl.min_horizontal(f"{n}_low_ms", f"{n}_ms") for n in FIGURES),
                *(pl.max_horizontal(f"{n}_high_ms", f"{n}_ms") for n in FIGURES),
                *(runs[f"measured_{name}_ms"].alias(f"nearest_{name}_ms") for name in FIGURES),
                nearest_run=runs["run_id"],
                nearest_setup=pl.lit("this set-up"),
                basis=pl.format("measured by {}", runs["run_id"]),
                caveats=pl.concat_str(
                    pl.when(runs["is_median"]).then(pl.lit("Its run gives a median TTFT only.")),
                    runs["caveats"],
                    separator=" ",
                    ignore_nulls=True,
                ).replace("", None),
            ).with_columns(
                output_throughput=throughput(pl.col("concurrency"), pl.col("output_tokens"))
            )
        )

    def _described(self, found: pl.DataFrame, evidence: str) -> pl.DataFrame:
        """With all that `predict` says of each."""
        rows = found.select(*setups.SCHEMA)
        answers = self.candidates.predictor.predict(rows)
        prefill = (pl.col("prefill_gpus") * pl.col("prefill_workers")).fill_null(0)
        described = rows.hstack(answers).with_columns(
            evidence=pl.lit(evidence), deployment_gpus=pl.col("gpus") * pl.col("workers") + prefill
        )
        return described if evidence == "measured" else self._costed(described)

    def _options(self, chosen: pl.DataFrame) -> pl.DataFrame:
        predictor, question = self.candidates.predictor, self.candidates.question
        warned = chosen.with_columns(may_miss=verdict.may_miss(question)).with_row_index("rank", 1)

        def option(row: Row) -> Row:
            its = predictor.deployment(row)
            weights = its.decode.worker.formats.experts
            checkpoint = predictor.deployments.checkpoints.published(question.model, weights)
            return row | {
                "warning": verdict.warning(row, its),
                "workers_are": its.pools,
                "launch_command": launch.command(its, question.model, checkpoint),
            }

        return pl.DataFrame(list(map(option, warned.to_dicts())), OPTION)


def _in_full(rows: Iterable[Row]) -> pl.DataFrame:
    """With every default written out, so that equal set-ups are equal rows."""
    is_apart = pl.col("prefill_gpus").is_not_null()
    return pl.DataFrame(list(rows), setups.SCHEMA).with_columns(
        pl.col("ep", "pp", "workers").fill_null(1),
        pl.col("attention_dp").fill_null(False),
        pl.when(is_apart).then(pl.col("prefill_ep", "prefill_workers").fill_null(1)),
        pl.when(is_apart).then(pl.col("prefill_attention_dp").fill_null(False)),
    )


def _answers(run: Row, row: Row, question: Question) -> bool:
    lengths = (run[name] / row[name] for name in ("input_tokens", "output_tokens"))
    return (
        all(abs(ratio - 1) <= SAME_LENGTH for ratio in lengths)
        and all(run[f"measured_{name}_ms"] for name in FIGURES)
        and not question.draft_tokens
    )


def _recency(run: Row) -> tuple[bool, str, str]:
    return run["is_own"], str(run["measured_on"] or ""), run["run_id"]
