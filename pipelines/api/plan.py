"""`perflake.plan`."""

import os
from dataclasses import dataclass
from pathlib import Path

from perflake.pipelines.api import arguments
from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import At, Pairs, PathLike, Say, Words, quiet, words
from perflake.pipelines.api.function import returns_rows
from perflake.warehouse.analysis.prices import own_prices
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.models.planning import search, wording
from perflake.warehouse.models.planning.question import Question
from perflake.warehouse.models.planning.report import page
from perflake.warehouse.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Recommendation(Answer):
    """The options of a plan. Its headline describes the first, and its notes what was assumed."""

    plan: search.Plan
    """It also has every set-up that was `considered`, and why each device was `left_out`."""
    unused_prices: list[str]
    """A sentence for each."""


@returns_rows
def plan(
    model: PathLike,
    *,
    input_tokens: int,
    output_tokens: int,
    max_ttft_ms: float | None = None,
    min_speed: float | None = None,
    requests_per_s: float | None = None,
    hardware: Words = None,
    framework: Words = None,
    precision: Words = None,
    kv_precision: str | None = None,
    draft_tokens: int = 0,
    accepted_tokens: float | None = None,
    price: Pairs = None,
    report: PathLike | None = None,
    top: int | None = None,
    at: At = None,
    lake: PathLike | None = None,
    progress: Say = quiet,
) -> Recommendation:
    """Find the cheapest way to serve a model within latency limits, and size the fleet.

    The frame has a row for each option, the cheapest first. If nothing meets the limits, the error
    says which one binds. `plan.answer` also has the assumptions and all that was considered.

    Args:
        model: A model of the lake, or the path of a config.json.
        input_tokens: Of each prompt.
        output_tokens: Of each answer.
        max_ttft_ms: The longest mean time to the first token.
        min_speed: Mean output tok/s for each user.
        requests_per_s: The load to size a fleet for.
        hardware: Search only these devices.
        framework: Search only these engines.
        precision: Search only these formats of the weights.
        kv_precision: bf16 or fp8. By default, fp8 with weights of 8 bits or fewer.
        draft_tokens: Tokens that speculation drafts in each step.
        accepted_tokens: How many of those pass, on average.
        price: USD per GPU and hour by hardware, such as `{"h200": 3}`, over all other prices.
        report: Also write the plan to this file, as one HTML page.
        top: How many options to give. By default, all.
        at: A release's number, tag or date. By default, the newest.
        lake: A folder or `s3://bucket/prefix`. By default `$PERFLAKE_LAKE`, then `./lake`.
        progress: A function, such as `print`, to tell of work that takes a while.
    """
    file = Path(report).expanduser() if report else None
    if file and not file.parent.is_dir():
        raise UsageError(f"--report {report}: there is no folder {file.parent}.")
    snapshot, given = Snapshot.open(lake, at), arguments.prices(price)
    question = Question(
        os.fspath(model),
        input_tokens,
        output_tokens,
        max_ttft_ms,
        min_speed,
        requests_per_s,
        words(hardware),
        words(framework),
        words(precision),
        kv_precision,
        draft_tokens,
        accepted_tokens,
        own_prices(snapshot, given, is_pinned=at is not None),
    )
    found = search.plan(snapshot, question, progress)
    if file:
        file.write_text(page(found, snapshot), "utf-8")
    if obstacle := found.obstacle:
        error = PerflakeError(obstacle)
        return Recommendation(rows=found.options, error=error, plan=found, unused_prices=[])

    first = found.options.row(0, named=True)
    unused = [
        f"--price {name} is not used: no set-up that was searched has that hardware."
        for name in given
        if snapshot.catalog.canonical("hardware", name) not in found.considered["hardware"]
    ]
    # Whoever names a device takes it to have been in the running.
    missing = [f"{name} is left out. {why}" for name, why in found.left_out.items() if hardware]
    return Recommendation(
        rows=found.options[:top],
        headline=wording.recommendation(first),
        notes=list(wording.assumptions(found, snapshot)),
        warnings=[*filter(None, [first["warning"]]), *missing, *unused],
        plan=found,
        unused_prices=unused,
    )
