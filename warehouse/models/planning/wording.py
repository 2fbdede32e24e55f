"""A plan in sentences, which the command and the report share."""

from collections.abc import Iterator, Mapping
from typing import Any

from perflake.warehouse.analysis.credits import credits
from perflake.warehouse.catalog.relations.prices import PRICES
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.ids import is_among
from perflake.warehouse.models.planning.question import Question
from perflake.warehouse.models.planning.search import SAME_LENGTH, Plan
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted, number

Option = Mapping[str, Any]

COSTS = {
    "usd_per_million_tokens": "USD per million tokens, in and out",
    "gpu_hours_per_million": "GPU hours per million output tokens",
}
MEASURED_OPTIONS = (
    "A run is a measured option only if it states no speculation, and its mean token counts are "
    f"within {SAME_LENGTH:.0%} of these."
)


def interval(option: Option, figure: str) -> str:
    """That of its cost, ttft or speed."""
    ends = {
        "cost": (option["usd_per_million_tokens_low"], option["usd_per_million_tokens_high"]),
        "ttft": (option["ttft_low_ms"], option["ttft_high_ms"]),
        "speed": (1000 / option["tpot_high_ms"], 1000 / option["tpot_low_ms"]),
    }[figure]
    return " to ".join(number(end) for end in ends if end is not None)


def asked(question: Question) -> str:
    limits = [
        f"a first token within {question.max_ttft_ms:,g} ms" if question.max_ttft_ms else None,
        f"{question.min_speed:g} tok/s or more for each user" if question.min_speed else None,
    ]
    load = f", at {question.requests_per_s:,g} requests a second" if question.requests_per_s else ""
    within = " and ".join(filter(None, limits)) or "no limits"
    return (
        f"{question.model} with {question.input_tokens:,} tokens in and "
        f"{question.output_tokens:,} out{load}, and {within}."
    )


def fleet(option: Option) -> str:
    copies = f"{option['replicas']} replicas of " if option["replicas"] > 1 else ""
    return (
        f"{option['total_gpus']:,} x {option['hardware']} with {option['framework']} in "
        f"{option['precision']}, as {copies}{option['workers_are']}"
    )


def recommendation(option: Option) -> str:
    cost = "It has no price."
    if option["usd_per_hour"] is not None:
        usd, low, high = (
            number(option[f"usd_per_million_tokens{e}"]) for e in ("", "_low", "_high")
        )
        cost = (
            f"It costs ${option['usd_per_hour']:,.2f} an hour, and ${usd} per million tokens "
            f"in and out (${low} to ${high})."
        )
    return (
        f"{option['evidence'].capitalize()}: {fleet(option)}. With "
        f"{counted(option['concurrency'], 'request')} at once on a replica, a first token takes "
        f"{number(option['ttft_ms'])} ms and each user gets {number(option['user_speed'])} tok/s. "
        f"{cost}"
    )


def trust(option: Option) -> str:
    """What an option's figures rest on."""
    if option["evidence"] == "measured":
        return (
            f"The run {option['nearest_run']} measured this very set-up. The ranges are those in "
            "which a run of your own is expected, nine times in ten."
        )
    nearest = "No run of this model has been measured."
    if option["nearest_run"]:
        nearest = f"The nearest measured run is {option['nearest_run']}: {option['nearest_setup']}."
    if option["nearest_ttft_ms"] and option["nearest_tpot_ms"]:
        nearest += (
            f" Its first token took {number(option['nearest_ttft_ms'])} ms, and each user got "
            f"{number(1000 / option['nearest_tpot_ms'])} tok/s."
        )
    return (
        "These figures are estimates, with ranges that should hold nine times in ten. Measure the "
        f"set-up before you commit to it. Their basis: {option['basis']}. {nearest}"
    )


def measured_instead(plan: Plan) -> str | None:
    """The cheapest measured option, beside a recommendation that is an estimate."""
    measured = plan.options.filter(evidence="measured")
    if measured.is_empty() or (its := measured.row(0, named=True))["rank"] == 1:
        return None
    usd = its["usd_per_million_tokens"]
    cost = "has no price" if usd is None else f"costs ${number(usd)} per million tokens in and out"
    said = (f"The cheapest measured option is {fleet(its)}. It {cost}.", its["warning"])
    return " ".join(filter(None, said))


def assumptions(plan: Plan, snapshot: Snapshot) -> Iterator[str]:
    question, options = plan.question, plan.options
    yield (
        f"The search costed {counted(plan.considered.height, 'set-up')} from release "
        f"{plan.release}, and lists the cheapest of each device, engine, precision and kind of "
        "deployment."
    )
    yield (
        "Latencies are means, under a steady load with no cached prompts. Nine runs in ten are "
        "expected within their intervals, and single requests vary more."
    )
    if question.requests_per_s:
        yield "The fleet just carries the load, with no spare for peaks or failures."
    else:
        yield "Costs are those of one replica that is always busy. --requests-per-s sizes a fleet."
    yield (
        "Each option needs a checkpoint in its precision. What fewer bits in the weights or the KV "
        "cache do to the quality of answers is not judged."
    )
    if not question.draft_tokens:
        yield "Speculation can be much faster, and is left out. --draft-tokens plans with it."
    yield MEASURED_OPTIONS
    used = options.unique(["hardware", "usd_per_gpu_hour"], keep="first", maintain_order=True)
    for name, usd, origin in used.select("hardware", "usd_per_gpu_hour", "price_from").rows():
        if usd is not None:
            yield f"{name} is costed at ${usd:.4g} per GPU and hour: {origin}."
    if (used["price_from"] != "your own").any():
        yield "GPUs are costed one by one, though a cloud may rent only whole instances."
    if unpriced := sorted(used.filter(used["usd_per_gpu_hour"].is_null())["hardware"]):
        yield (
            f"Options without a price come last: those on {', '.join(unpriced)}. "
            f"Give one with --price {unpriced[0]}=USD."
        )
    yield from (f"{name} is left out. {why}" for name, why in plan.left_out.items())
    clouds = {origin.partition(",")[0] for origin in options["price_from"].drop_nulls()}
    files = (
        *snapshot[RUNS].filter(is_among("run_id", options["nearest_run"].drop_nulls()))["file_id"],
        *snapshot[PRICES].filter(is_among("provider", clouds))["file_id"],
        *plan.table_files,
    )
    if makers := credits(snapshot, files):
        yield f"Data: {'; '.join(makers)}."
