"""Sweeps, their results, and what is worth measuring next."""

import json
import os
from typing import Any
from urllib.parse import urlencode

import polars as pl
import streamlit as st

from perflake.ui.components import filters, names, release, tables, text
from perflake.ui.queries import sweeps
from perflake.warehouse.analysis import sources
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.words import counted

JOB = "locations/perflake.pipelines.definitions/jobs/sweep"


def launchpad(**config: str) -> str:
    dagster = os.environ.get("PERFLAKE_DAGSTER_URL", "http://127.0.0.1:3000").rstrip("/")
    lines = (f"      {key}: {json.dumps(value)}" for key, value in config.items())
    yaml = "\n".join(["ops:", "  measure:", "    config:", *lines])
    return f"{dagster}/{JOB}/playground/setup?{urlencode({'config': yaml})}"


def in_words(sweep: dict[str, Any]) -> str:
    others = "".join(f", {sweep[key]:,} {key}" for key in ("skipped", "failed") if sweep[key])
    return (
        f"The last sweep, of {names.words(sweep['op'])} on {sweep['runner']} "
        f"({sweep['device']}), is {sweep['status']}: "
        f"{sweep['measured']:,} of {counted(sweep['planned'], 'shape')} measured{others}."
    ) + (f" {sweep['note'].rstrip('.')}." if sweep["note"] else "")


def show_remeasure(to_remeasure: pl.DataFrame) -> None:
    datasets = {row["dataset_id"]: row for row in to_remeasure.to_dicts()}

    def described(dataset_id: str) -> str:
        row = datasets[dataset_id]
        target = Target(row["hardware"], row["framework"], row["framework_version"])
        return f"{names.words(row['op'])} · {names.target(target)}"

    places = st.columns([3, 1.3, 1.3, 2], vertical_alignment="bottom")
    with places[0]:
        row = datasets[filters.choice("Dataset", "dataset", datasets, shown=described)]
    with places[1]:
        plans = {"doubts": "Suspects and gaps", "suspects": "Suspects", "gaps": "Gaps"}
        plan = filters.choice("Measure", "plan", plans, shown=plans.__getitem__)
    alike = [
        name
        for name, runner in configured.runners.items()
        if configured.catalog.canonical("hardware", runner.hardware or "") == row["hardware"]
    ]
    with places[2]:
        runner = filters.choice("On runner", "runner", configured.runners, next(iter(alike), None))
    link = launchpad(
        op=row["op"],
        runner=runner,
        device=configured.runners[runner].device,
        plan=plan,
        of=row["dataset_id"],
    )
    places[3].link_button("Open in the Dagster Launchpad", link, type="primary", width="stretch")
    if runner not in alike:
        text.note(
            f"perflake.toml does not give this runner's hardware as {row['hardware']}. "
            "A timing from another device settles nothing."
        )
    tables.show(
        to_remeasure,
        "remeasure",
        ("op", "hardware", "framework", "framework_version", "suspects", "gaps"),
    )


snapshot, answer = release.current(), text.answer_box()
configured = snapshot.settings()
status = sweeps.status(snapshot)
to_remeasure = sweeps.to_remeasure(snapshot)

last = in_words(status.row(0, named=True)) if status.height else "No sweep has run yet."
if sources.failures(snapshot).filter("blocking", source="sweeps").height:
    last += " Some results could not be published, and the Overview says why."
suspects, gaps = (int(to_remeasure[name].sum()) for name in ("suspects", "gaps"))
worth = f"{counted(suspects, 'suspect timing')} and {counted(gaps, 'gap')}"
answer.text(
    f"{last} "
    + (
        f"Worth measuring: {worth}, in {counted(to_remeasure.height, 'dataset')}."
        if to_remeasure.height
        else "Nothing needs to be measured again."
    )
)

if to_remeasure.height:
    st.header("Suspects and gaps")
    show_remeasure(to_remeasure)

st.header("Sweeps")
if status.height:
    columns = ("logged_at", "status", "op", "runner", "device", "plan", "planned", "measured")
    tables.show(status, "sweeps", (*columns, "skipped", "failed", "pending", "seconds", "note"))
    st.header("Results")
    with st.columns(3)[0]:
        sweep_id = filters.choice("Sweep", "sweep", status["sweep_id"], remember=False)
    if (results := sweeps.results(snapshot, sweep_id)).height:
        tables.show(
            results,
            "sweep_results",
            ("shape", "device", "latency_ms", "original_ms", "spread", "note"),
        )
    else:
        text.note(
            "This release has no results of it. What a sweep measures is published at its end."
        )
else:
    text.note(
        "A smoke sweep measures six small shapes on this machine's CPU, and needs only torch."
    )
st.link_button(
    "Try a CPU smoke sweep", launchpad(op="gemm", runner="local", device="cpu", plan="smoke")
)
