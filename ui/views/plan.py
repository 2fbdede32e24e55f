"""What to deploy for a model, a workload and limits, and what it will cost."""

import shlex
from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import charts, filters, names, prices, release, tables, text, url
from perflake.ui.queries import explanations, plans, runs
from perflake.warehouse.models.planning import wording
from perflake.warehouse.models.planning.search import Plan
from perflake.warehouse.words import duration, listed, number

VERBS = {"measured": "was measured", "estimated": "is estimated"}
SET_UP = ("evidence", "device", "framework", "precision", "total_gpus", "concurrency")
OPTIONS = (
    "rank",
    "evidence",
    "hardware",
    "framework",
    "precision",
    "total_gpus",
    "ttft_ms",
    "user_speed",
    "usd_per_million_tokens",
    "cost_interval",
    "usd_per_hour",
    "may_miss",
    "workers_are",
    "replicas",
    "concurrency",
    "output_throughput_per_gpu",
)


def ask() -> dict[str, Any]:
    """The fields of a Question. A search takes seconds, so it waits for the button."""
    asked: dict[str, Any] = {}
    with st.form("question", border=False):
        places = [
            *st.columns([2.4, 1, 1, 1.2, 1.3]),
            *st.columns([3.4, 1, 1.2, 1.3], vertical_alignment="bottom"),
        ]
        places.pop().form_submit_button("Plan", type="primary", width="stretch")
        with places.pop(0):
            asked["model"] = filters.optional("Model", "model", models, "Choose a model")
        for label, name in (
            ("Input (tokens)", "input_tokens"),
            ("Output (tokens)", "output_tokens"),
        ):
            with places.pop(0):
                asked[name] = filters.size(label, name, 1024)
        with places.pop(0):
            asked["max_ttft_ms"] = filters.amount("TTFT at most (ms)", "max_ttft_ms", "any", 100.0)
        with places.pop(0):
            asked["min_speed"] = filters.amount("Speed at least (tok/s)", "min_speed", "any", 5.0)
        with places.pop(0):
            asked["hardware"] = filters.several("Devices", "hardware", devices, "all", names.device)
        with places.pop(0):
            asked["draft_tokens"] = filters.size("Drafted tokens", "draft_tokens", 0, least=0)
        with places.pop(0):
            asked["requests_per_s"] = filters.amount(
                "Load (requests/s)", "requests_per_s", "one replica", 1.0, "To size a fleet for."
            )
    return asked


def recommendation(best: dict[str, Any]) -> str:
    cost = "which has no price"
    if best["usd_per_hour"] is not None:
        cost = (
            f"at ${best['usd_per_hour']:,.2f} an hour and "
            f"${number(best['usd_per_million_tokens'])} per million tokens in and out"
        )
    return (
        f"Deploy {names.machine(best, best['total_gpus'])}, {cost}: it {VERBS[best['evidence']]} "
        f"to give a first token in {duration(best['ttft_ms'])} and each user "
        f"{number(best['user_speed'])} tok/s."
    )


def reservations(plan: Plan) -> Iterator[str]:
    if "measured" not in plan.options["evidence"]:
        yield f"No measured run of this workload is among the options. {wording.MEASURED_OPTIONS}"
    elif instead := wording.measured_instead(plan):
        yield instead
    unpriced = plan.options.filter(pl.col(plan.cost).is_null())["hardware"].unique().sort()
    if devices := listed([names.device(name) for name in unpriced]):
        yield f"These meet the limits too and may be cheaper, but have no price: {devices}."


def cost_against_speed(plan: Plan) -> Any:
    """An estimate is only ever a dashed line or a hollow ring, and a measurement a solid dot."""
    tips = (*SET_UP, "ttft_ms", "user_speed", plan.cost)
    lines, best = (charts.with_devices(one) for one in (plan.frontiers, plan.options.head(1)))
    best = best.select(*tips, slow=1000 / pl.col("tpot_high_ms"), fast=1000 / pl.col("tpot_low_ms"))
    speeds = pl.concat([lines["user_speed"], best["slow"], best["fast"]])
    x = alt.X(**charts.log_axis(speeds))
    y = alt.Y(
        **charts.log_axis(pl.concat([lines[plan.cost], best[plan.cost]]), wording.COSTS[plan.cost])
    )
    colour = charts.by_device(lines["hardware"])["color"]
    places = release.ask(runs.every).select("run_id", "file_id", "source_row")
    rows = (
        lines.with_columns(tables.named(lines["framework"]))
        .select(*tips, run_id=pl.when(evidence="measured").then("nearest_run"))
        .join(places, on="run_id", how="left")
    )
    base = alt.Chart(rows).encode(x, y, tooltip=charts.tooltips(rows, tips))
    measured, estimated = (base.transform_filter(alt.datum.evidence == one) for one in VERBS)
    key = alt.Scale(domain=[*VERBS], range=["circle", "M-2,0h1.1M-0.5,0h1.1M1,0h1.1"])
    legend = alt.Legend(
        symbolFillColor=charts.INK, symbolStrokeColor=charts.INK, symbolSize=110, labelOffset=10
    )
    dots = measured.mark_point(filled=True, size=70, opacity=1).encode(
        color=colour, shape=alt.Shape("evidence:N", scale=key, title=None, legend=legend)
    )
    chosen = alt.Chart(best).encode(y)
    return alt.layer(
        estimated.mark_line(strokeDash=[6, 4], strokeWidth=1.8).encode(color=colour),
        estimated.mark_circle(size=60, opacity=0),  # A line has no tooltip for each of its points.
        charts.traceable(dots, "run_id"),
        *charts.speed_limit(plan.question.min_speed),
        chosen.mark_rule(color=charts.INK).encode(x.field("slow"), x2="fast"),
        chosen.mark_point(size=320, color=charts.INK, strokeWidth=1.5).encode(x),
        chosen.mark_text(dy=22, fontWeight="bold", color=charts.INK).encode(
            x, text=alt.value(f"Recommended ({best['evidence'][0]})")
        ),
    )


def show_options(plan: Plan) -> None:
    st.header("Options")
    text.note("The cheapest of each device, engine, precision and kind of deployment.")
    options = plan.options.to_dicts()
    intervals = pl.Series(
        [wording.interval(one, "cost") or None for one in options], dtype=pl.String
    )
    rows = plan.options.with_columns(cost_interval=intervals)
    option = tables.show(rows, "option", OPTIONS, selectable=True) or options[0]
    st.header(f"Option {option['rank']}")
    st.text(wording.recommendation(option))
    text.note(wording.trust(option))
    if option["warning"] and option["rank"] > 1:
        text.warning(option["warning"])
    if option["nearest_run"]:
        url.link("Runs", "See that run and its source lines", run=option["nearest_run"])
    if option["launch_command"]:
        text.note("This starts one replica. Flags differ between an engine's versions.")
        st.code(option["launch_command"], language="shell", wrap_lines=True)


def as_command(asked: dict[str, Any], given: dict[str, float]) -> str:
    flags = {name: value for name, value in asked.items() if name not in ("model", "hardware")}
    pairs = [
        *((name.replace("_", "-"), f"{value:.15g}") for name, value in flags.items() if value),
        *(("hardware", name) for name in asked["hardware"]),
        *(("price", f"{name}={usd:.15g}") for name, usd in given.items()),
        *([("at", at)] if (at := url.read(url.RELEASE)) else []),
    ]
    words = (word for flag, value in pairs for word in (f"--{flag}", value))
    return shlex.join(["perflake", "plan", asked["model"], *words])


if not (models := release.ask(explanations.models)):
    text.empty(
        "This release has no model configurations to plan with. The public corpus has them.",
        "perflake ingest public",
    )
devices = release.ask(plans.devices)
asked = ask()
if not asked["model"]:
    text.end("Choose a model, its workload and your limits, and press Plan.")

chart, side = st.columns([4, 1.1], gap="medium")
with side:
    stated = dict(release.own_prices({}))
    offered = asked["hardware"] or release.ask(plans.usual_devices, asked["model"])
    given = prices.ask({name: stated.get(name, devices.get(name)) for name in offered})
with chart, st.spinner("Searching. It takes seconds, and longer the first time for a device."):
    found = release.ask(plans.planned, release.own_prices(given), **asked)
plan = found.plan
if plan.obstacle:
    text.answer(plan.obstacle)
else:
    best = plan.options.row(0, named=True)
    text.answer(recommendation(best))
    with chart:
        if best["warning"]:
            text.warning(best["warning"])
        charts.draw_with_source(cost_against_speed(plan), "plan", 380)
        text.note(
            "Dashed lines are estimates: each device's cheapest set-up at each speed. Solid dots "
            "are measured runs of this workload: click one for its source. The bar is the "
            "recommendation's 90% interval."
        )
        st.text(" ".join(reservations(plan)))
chart.download_button(
    "Download the report",
    found.report,
    "plan.html",
    "text/html",
    on_click="ignore",
    icon=":material/download:",
)
if plan.options.height:
    show_options(plan)
st.header("Assumptions")
st.text("\n".join(found.assumptions))
text.note("This command gives the same answer, and has more options:")
st.code(as_command(asked, given), language="shell", wrap_lines=True)
