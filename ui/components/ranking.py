"""What a ranking of measured set-ups comes to, in sentences."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from perflake.ui.components import names
from perflake.ui.queries.serving import View
from perflake.warehouse.analysis.serving import cheaper_fleet
from perflake.warehouse.analysis.tally import LACKING, RANKED_BY
from perflake.warehouse.words import counted, duration, listed, number

UNRANKED = [*LACKING, "no energy"]
"""The outcomes of points that meet the limits and still have no rank."""

_UNJUDGED = ["no ttft", "no speed"]
_ENERGY = "energy_per_token"
_WHOSE = {"gpus": "for its GPUs", "system": "for the whole system"}
_MEASURES = {
    "output_throughput_per_gpu": "tok/s per GPU",
    "output_throughput": "tok/s in all",
    "prefill_throughput": "tok/s of prefill",
}
_LACKS = {
    "no gpu_count": "a GPU count",
    "no concurrency": "a concurrency",
    "no throughput": "a throughput",
    "no energy": "a figure for energy",
}


def sentences(view: View) -> Iterator[str]:
    points = view.points
    subject = f"{names.model(points['model_family'][0])} at {points['workload'][0]}"
    options, unranked, unjudged = (
        points.filter(pl.col("outcome").is_in(outcomes))
        for outcomes in (["qualified"], UNRANKED, _UNJUDGED)
    )
    measured = f"{counted(points.height, 'measured set-up')} of {subject}"
    lacks = " or ".join(words for one, words in _LACKS.items() if one in unranked["outcome"])
    if options.height:
        yield from _best(options, subject)
        if unranked.height:
            yield f"Within the limits too, but without {lacks}: {unranked.height:,} more."
    elif unranked.height:
        yield (
            f"Of the {measured}, the limits are met by {unranked.height:,}, which cannot be ranked "
            f"without {lacks}."
        )
    else:
        verb = "is known to meet" if unjudged.height else "meets"
        yield f"None of the {measured} {verb} these limits."
    if unjudged.height:
        yield f"Without the latency that a limit needs: {unjudged.height:,}."
    if view.left_out:
        total, reasons = view.tally.outcomes.total(), view.left_out.most_common()
        yield (
            f"This leaves out {view.left_out.total():,} of the model's {counted(total, 'run')}: "
            f"{listed([f'{count:,} {why}' for why, count in reasons])}."
        )


def _best(options: pl.DataFrame, subject: str) -> Iterator[str]:
    top = options.row(0, named=True)
    cost, measure = top["usd_per_million_output_tokens"], top["ranked_by"]
    quality = (
        "most frugal"
        if measure == _ENERGY
        else "cheapest priced"
        if cost
        else "fastest"
        if measure in RANKED_BY
        else "most productive"
    )
    machine = names.machine(top, top["gpu_count"])
    yield f"For {subject}, the {quality} measured set-up is {machine}: {', '.join(_facts(top))}."
    if cost and top["price_from"] != "your own":
        yield f"The price is from {top['price_from']}."
    if top["throughput_from"] not in (None, "reported"):
        yield f"Its throughput is derived from its {top['throughput_from']}."
    if fleet := cheaper_fleet(options):
        yield (
            f"Your load would leave that set-up partly idle, and rank {fleet['rank']} carries it "
            f"for the least: {names.machine(fleet, fleet['gpus_needed'])}, at "
            f"${fleet['usd_per_hour']:,.2f} an hour."
        )
    unpriced = options["usd_per_million_output_tokens"].null_count()
    if unpriced and measure == "output_throughput_per_gpu":
        verb = "meets the limits but has" if unpriced == 1 else "meet the limits but have"
        yield f"{counted(unpriced, 'set-up')} {verb} no price{', and may be cheaper' * bool(cost)}."


def _facts(top: dict[str, Any]) -> Iterator[str]:
    measure = top["ranked_by"]
    if measure == _ENERGY:
        yield f"{number(top[_ENERGY])} J per output token {_WHOSE[top['power_scope']]}"
    if cost := top["usd_per_million_output_tokens"]:
        yield f"${cost:,.{2 if cost >= 0.1 else 3}f} per million output tokens"
    if measure in _MEASURES:
        yield f"{number(top[measure])} {_MEASURES[measure]}"
    if top["ttft_ms"]:
        yield f"{duration(top['ttft_ms'])} to the first token"
    if top["user_speed"]:
        speculating = " with speculation" * bool(top["speculation"])
        yield f"{number(top['user_speed'])} tok/s per user{speculating}"
    if top["gpus_needed"]:
        rent = f" at ${top['usd_per_hour']:,.2f} an hour" if top["usd_per_hour"] else ""
        yield f"{counted(top['gpus_needed'], 'GPU')} for your load{rent}"
