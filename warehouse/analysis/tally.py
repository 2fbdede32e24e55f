"""What became of each run of a model in a ranking, and what would bring in those left out."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from perflake.warehouse.catalog.publishers import CREDITS
from perflake.warehouse.catalog.relations.serving_views import BASES
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted

RANKED_BY = {
    "output_throughput": "No GPU count is known, so they are ranked by the whole throughput.",
    "user_speed": "They are ranked by speed per user.",
    "prefill_throughput": "They are ranked by prefill throughput.",
    "ttft_ms": "They are ranked by TTFT.",
    "energy_per_token": "They are ranked by joules per output token, GPUs apart from systems.",
}
"""What to say of a ranking that is not by cost or by throughput per GPU."""

LACKING = ["no gpu_count", "no concurrency", "no throughput"]
"""The outcomes of points that meet the limits, but lack what the others are ranked by."""

_MISSED = {
    "slow ttft": "over the TTFT limit",
    "slow speed": "under the speed limit",
}
_UNRANKED = {
    "no lengths": "for want of lengths: ingest with --set input_tokens=N --set output_tokens=N",
    "no input_tokens": "for want of an input length: ingest with --set input_tokens=N",
    "no output_tokens": "for want of an output length: ingest with --set output_tokens=N",
    "undefined": "for want of a defined tok/s: ingest with --map COLUMN=output_throughput, or "
    "COLUMN=total_throughput, or COLUMN=decode_speed",
    "undefined, no lengths": "for want of lengths and of a defined tok/s: ingest with --set "
    "input_tokens=N --set output_tokens=N --map COLUMN=output_throughput",
    "no gpu_count": "for want of gpu_count: ingest with --set gpu_count=N",
    "no concurrency": "for want of concurrency: ingest with --set concurrency=N",
    "no throughput": "for want of a throughput, or of the TTFT and TPOT that it follows from",
    "no energy": "for want of a power, or of a power_scope that says whose it is",
    "no ttft": "for want of a TTFT to hold against the limit",
    "no speed": "for want of a TPOT or speed to hold against the limit",
    "other basis": "for want of the same statistic of their latencies: try --basis {bases}",
    "failed requests": "with failed requests, which meet no latency limit",
    "flagged": "with an error flag: see quality.findings",
}
_UNCOSTED = {
    "no price": "for want of a price: give {prices}, or [prices] in perflake.toml",
    "no hardware": "for want of hardware: ingest with --set hardware=NAME",
    "no gpu_count": _UNRANKED["no gpu_count"],
    "no throughput": "for want of an output throughput",
    "hosted": "of a hosted service, whose GPUs are unknown",
}

_STANDINGS = """
    select
        case
            when standing <> 'not comparable' then standing
            when workload is not null then 'undefined'
            when metric_definition = 'unspecified' then 'undefined, no lengths'
            when input_tokens is not null then 'no output_tokens'
            when output_tokens is not null then 'no input_tokens'
            else 'no lengths'
        end,
        count(*)
    from serving.standings as standings
    join serving.runs using (run_id)
    where standings.model_family = $family
    group by 1
"""
_UNNAMED = "select count(*) from serving.runs where model_family is null and duplicate_of is null"
_PUBLIC = """
    select count(*) > 0 from serving.runs join lineage.files using (file_id)
    where model_family = $family and (list_contains($credits, credit) or tool = 'aiconfigurator')
"""
_WHY_NO_COST = (
    pl.when(deployment="hosted")
    .then(pl.lit("hosted"))
    .when(pl.col("throughput_from").is_null())
    .then(pl.lit("no throughput"))
    .when(pl.col("output_throughput_per_gpu").is_null())
    .then(pl.lit("no gpu_count"))
    .when(pl.col("hardware").is_null())
    .then(pl.lit("no hardware"))
    .otherwise(pl.lit("no price"))
)


@dataclass(frozen=True)
class Tally:
    """It counts runs, and not the points that stand for their repeats."""

    family: str
    outcomes: Counter[str]
    """Each run of the model has exactly one."""
    uncosted: Counter[str]
    """Why qualified runs have no cost."""
    derived: int
    """Qualified runs whose source reports no throughput."""
    unpriced: list[str]
    other_bases: list[str]
    cheaper: list[str]
    """A sentence for each workload whose cheapest run reports only another statistic."""
    unnamed: int
    """Runs of the release that name no model, and so may be of this one."""
    has_public_runs: bool
    can_rank: bool
    """Whether any run could qualify, under other limits or another basis."""

    @classmethod
    def of(
        cls, snapshot: Snapshot, family: str, points: pl.DataFrame, of_any_basis: pl.DataFrame
    ) -> "Tally":
        outcomes = Counter(dict(snapshot.frame(_STANDINGS, family=family).rows()))
        outcomes["other basis"] = outcomes.pop("current", 0) - int(points["repeats"].sum())
        qualified = points.filter(outcome="qualified")
        uncosted = qualified.filter(pl.col("usd_per_million_output_tokens").is_null())
        uncosted = uncosted.with_columns(outcome=_WHY_NO_COST)
        unseen = of_any_basis.join(points, on=("comparability_key", "run_id"), how="anti").join(
            points, on=("comparability_key", "basis"), how="anti"
        )
        return cls(
            family,
            outcomes + _runs(points),
            _runs(uncosted),
            int(qualified.filter(pl.col("throughput_from") != "reported")["repeats"].sum()),
            sorted({*uncosted.filter(outcome="no price")["hardware"]}),
            [basis for basis in BASES if basis in unseen["basis"]],
            _cheaper(qualified, unseen.join(points, on="setup_id", how="anti")),
            snapshot.frame(_UNNAMED).item(),
            snapshot.frame(_PUBLIC, family=family, credits=list(CREDITS)).item(),
            can_rank=not of_any_basis.is_empty(),
        )

    def lines(self) -> list[str]:
        """A sentence whose counts add up, and then a line for each reason."""
        hints = {
            "bases": " or ".join(self.other_bases),
            "prices": " ".join(f"--price {name}=USD" for name in self.unpriced),
        }

        def group(title: str, counts: Counter[str], reasons: dict[str, str]) -> list[str]:
            its = [f"  {counts[k]:,} {v.format(**hints)}" for k, v in reasons.items() if counts[k]]
            return [title, *its] if its else []

        outcomes, qualified = self.outcomes, self.outcomes["qualified"]
        parts = {
            "missed a limit": sum(outcomes[name] for name in _MISSED),
            "superseded by a newer version or day": outcomes["superseded"],
            "could not be ranked": sum(outcomes[name] for name in _UNRANKED),
        }
        counts = "".join(f", {count:,} {words}" for words, count in parts.items() if count)
        no_cost = f"Of those that qualified, {self.uncosted.total():,} could not be costed:"
        lines = (
            outcomes.total()
            and f"{counted(outcomes.total(), 'run')} of {self.family}: "
            f"{qualified:,} qualified{counts}.",
            *group("Missed a limit:", outcomes, _MISSED),
            *group("Could not be ranked:", outcomes, _UNRANKED),
            *group(no_cost, self.uncosted, _UNCOSTED),
            *self.cheaper,
            self.derived
            and f"The throughput of {counted(self.derived, 'qualified run')} is derived, and not "
            "measured. throughput_from says from what.",
            outcomes["superseded"] and "serving.standings lists the superseded runs.",
            self.unnamed
            and f"Besides, no model is named for {counted(self.unnamed, 'run')}: ingest with "
            "--set model=NAME.",
        )
        said = [line for line in lines if line]
        if self.has_public_runs and any("--set" in line for line in said):
            said.append("--set is for your own files. No one value fills a publisher's gaps.")
        return said


def _cheaper(ranked: pl.DataFrame, unseen: pl.DataFrame) -> list[str]:
    cost = pl.col("usd_per_million_output_tokens")
    least = ranked.filter(pl.col("ranked_by") != "energy_per_token").group_by("comparability_key")
    better = (
        unseen.filter(outcome="qualified", has_failures=False)
        .join(least.agg(least=cost.min()), on="comparability_key")
        .filter(cost < pl.col("least"))
        .sort("comparability_key", cost, "basis")
        .unique("comparability_key", keep="first", maintain_order=True)
    )
    return [
        f"At {workload}, a run with other statistics is cheaper, at {usd:.3g} USD per million "
        f"output tokens: see --basis {basis}."
        for workload, usd, basis in better.select("workload", cost, "basis").rows()
    ]


def _runs(points: pl.DataFrame) -> Counter[str]:
    return Counter(dict(points.group_by("outcome").agg(pl.col("repeats").sum()).rows()))
