"""A plan as one HTML page that needs nothing else, for someone who approves budgets."""

from collections.abc import Iterable, Iterator
from html import escape

from perflake.warehouse.models.planning import wording
from perflake.warehouse.models.planning.chart import chart
from perflake.warehouse.models.planning.search import Plan
from perflake.warehouse.models.planning.wording import Option, interval
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import number

_HOURS_A_MONTH = 730
_MOST_OPTIONS = 10
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
       max-width: 58rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; margin-bottom: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
.figures { display: flex; flex-wrap: wrap; gap: .75rem; margin: 1rem 0; }
.figures div { flex: 1 1 9rem; border: 1px solid #ccc; border-radius: 6px; padding: .6rem .8rem; }
.figures b { display: block; font-size: 1.45rem; }
small, .quiet { color: #555; }
.warning { border-left: 4px solid #D55E00; background: #fff6ef; padding: .5rem .8rem; }
table { border-collapse: collapse; width: 100%; font-size: .87rem; }
th, td { text-align: left; vertical-align: top; padding: .35rem .5rem;
         border-bottom: 1px solid #ddd; }
th:nth-child(n+3), td:nth-child(n+3) { text-align: right; white-space: nowrap; }
td small { display: block; }
pre { background: #f5f5f5; padding: .8rem; white-space: pre-wrap; overflow-wrap: anywhere; }
"""


def page(plan: Plan, snapshot: Snapshot) -> str:
    title = f"What to deploy for {plan.question.model}"
    made = f"{snapshot.release.created_at:%d %B %Y}".lstrip("0")
    body = [
        _tag("h1", title),
        _tag("p", wording.asked(plan.question), "quiet"),
        *(_answer(plan) if plan.options.height else [_tag("p", plan.obstacle or "", "warning")]),
        _tag("h2", "Assumptions"),
        f"<ul>{''.join(_tag('li', one) for one in wording.assumptions(plan, snapshot))}</ul>",
        _tag(
            "p",
            f"Made by perflake from release {plan.release} of {made}. "
            f"The same command with --at {plan.release} uses the same data.",
            "quiet",
        ),
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_tag('title', title)}<style>{_STYLE}</style></head><body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _tag(name: str, text: str, style: str = "") -> str:
    opening = f'{name} class="{style}"' if style else name
    return f"<{opening}>{escape(text)}</{name}>"


def _answer(plan: Plan) -> Iterator[str]:
    best = plan.options.row(0, named=True)
    yield _tag("h2", "Recommendation")
    yield _tag("p", wording.recommendation(best))
    cards = (
        f"<div>{what}<b>{escape(value)}</b>{_tag('small', more)}</div>"
        for what, value, more in _figures(best)
    )
    yield f'<div class="figures">{"".join(cards)}</div>'
    if best["warning"]:
        yield _tag("p", best["warning"], "warning")
    yield from (
        _tag("p", one) for one in (wording.trust(best), wording.measured_instead(plan)) if one
    )

    yield _tag("h2", "Cost against speed")
    yield chart(plan)
    yield _tag(
        "p",
        "Each line is a device's cheapest estimated set-up at each speed, and dots are measured "
        "runs of this workload. The bar is the recommendation's 90% interval.",
        "quiet",
    )
    yield _tag("h2", "Options")
    headings = (
        "Fleet",
        "Evidence",
        "First token (ms)",
        "tok/s a user",
        "USD an hour",
        "USD a million",
    )
    rows = (_row(option) for option in plan.options.head(_MOST_OPTIONS).to_dicts())
    yield f"<table><tr>{''.join(_tag('th', one) for one in headings)}</tr>{''.join(rows)}</table>"
    if best["launch_command"]:
        yield _tag("h2", "Launch command")
        yield _tag(
            "p", "This starts one replica. Flags differ between an engine's versions.", "quiet"
        )
        yield _tag("pre", best["launch_command"])


def _figures(best: Option) -> Iterable[tuple[str, str, str]]:
    if (hourly := best["usd_per_hour"]) is not None:
        month = hourly * _HOURS_A_MONTH
        low, high = (
            month * best[f"usd_per_million_tokens_{end}"] / best["usd_per_million_tokens"]
            for end in ("low", "high")
        )
        work = f"{_HOURS_A_MONTH} hours of rent. The same work may take ${low:,.0f} to ${high:,.0f}"
        yield "A month", f"${month:,.0f}", work
        yield (
            "A million tokens",
            f"${number(best['usd_per_million_tokens'])}",
            f"in and out, {interval(best, 'cost')}",
        )
    yield "GPUs", f"{best['total_gpus']:,}", best["hardware"]
    yield "First token", f"{number(best['ttft_ms'])} ms", interval(best, "ttft")
    yield "Speed for a user", f"{number(best['user_speed'])} tok/s", interval(best, "speed")


def _row(option: Option) -> str:
    def figure(value: float | None, more: str = "") -> str:
        return f"<td>{'no price' if value is None else number(value)}{_tag('small', more)}</td>"

    cells = (
        _tag("td", wording.fleet(option)),
        _tag("td", option["evidence"]),
        figure(option["ttft_ms"], interval(option, "ttft")),
        figure(option["user_speed"], interval(option, "speed")),
        figure(option["usd_per_hour"]),
        figure(option["usd_per_million_tokens"], interval(option, "cost")),
    )
    return f"<tr>{''.join(cells)}</tr>"
