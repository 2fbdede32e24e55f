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


def in_dagster(path: str) -> str:
    return f"{os.environ.get('PERFLAKE_DAGSTER_URL', 'http://127.0.0.1:3000').rstrip('/')}/{path}"


def launchpad(**config: str) -> str:
    lines = (f"      {key}: {json.dumps(value)}" for key, value in config.items())
    yaml = "\n".join(["ops:", "  measure:", "    config:", *lines])
    return in_dagster(f"{JOB}/playground/setup?{urlencode({'config': yaml})}")


def in_words(sweep: dict[str, Any]) -> str:
    untold = () if sweep["missing"] else ("skipped", "failed")
    others = "".join(f", {sweep[key]:,} {key}" for key in untold if sweep[key])
    why = (f" {sweep[key].rstrip('.')}." for key in ("missing", "note") if sweep[key])
    return (
        f"The last sweep, of {names.words(sweep['op'])} on {sweep['runner']} "
        f"({sweep['device']}), is {sweep['status']}: "
        f"{sweep['measured']:,} of {counted(sweep['planned'], 'shape')} measured{others}."
    ) + "".join(why)


def show_sweep(sweep: dict[str, Any]) -> None:
    places = (
        f"Its rows are {target}, in dataset {dataset_id}."
        for dataset_id, target in sweeps.datasets(snapshot, sweep["sweep_id"]).rows()
    )
    if words := " ".join(places):
        text.note(words)
    if sweep["missing"] and sweep["sweep_id"] != status["sweep_id"][0]:  # The answer has that one.
        text.note(sweep["missing"])
    if (results := sweeps.results(snapshot, sweep["sweep_id"])).height:
        columns = ("shape", "status", "device", "latency_ms", "original_ms", "spread", "note")
        tables.show(results, "sweep_results", columns, order="as they were measured")
    else:
        text.note(
            "This release has no results of it. What a sweep measures is published at its end."
        )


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
        order="those with the most first",
    )


snapshot = release.current()
configured = snapshot.settings()
status = sweeps.status(snapshot)
to_remeasure = release.ask(sweeps.to_remeasure)

last = in_words(status.row(0, named=True)) if status.height else "No sweep has run yet."
if sources.failures(snapshot).filter("blocking", source="sweeps").height:
    last += " Some results could not be published, and the Overview says why."
suspects, gaps = (int(to_remeasure[name].sum()) for name in ("suspects", "gaps"))
worth = f"{counted(suspects, 'suspect timing')} and {counted(gaps, 'gap')}"
text.answer(
    f"{last} "
    + (
        f"Worth measuring: {worth}, in {counted(to_remeasure.height, 'dataset')}."
        if to_remeasure.height
        else "Nothing in the kernel tables is suspect, and they have no gaps."
    )
)

if to_remeasure.height:
    st.header("Suspects and gaps")
    show_remeasure(to_remeasure)

st.header("Sweeps")
if status.height:
    columns = ("logged_at", "status", "op", "provider", "runner", "device", "plan", "planned")
    counts = ("measured", "skipped", "failed", "pending", "seconds")
    tables.show(status, "sweeps", (*columns, *counts, "note"), order="the newest first")
    st.header("Results")
    by_id = {row["sweep_id"]: row for row in status.to_dicts()}
    places = st.columns([2, 1, 2], vertical_alignment="bottom")
    with places[0]:
        chosen = by_id[
            filters.choice(
                "Sweep",
                "sweep",
                by_id,
                shown=lambda one: f"{one} · {names.words(by_id[one]['op'])}",
                remember=False,
            )
        ]
    if chosen["dagster_run_id"]:
        places[1].link_button(
            "Open its Dagster run", in_dagster(f"runs/{chosen['dagster_run_id']}")
        )
    show_sweep(chosen)
else:
    text.note(
        "A smoke sweep measures six small shapes on this machine's CPU, and needs only torch."
    )
st.link_button(
    "Try a CPU smoke sweep", launchpad(op="gemm", runner="local", device="cpu", plan="smoke")
)
