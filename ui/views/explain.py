"""Where a model's time goes, what changes on another target, and how far to trust that."""

from typing import Any

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import charts, filters, names, release, source, tables, text
from perflake.ui.queries import explanations, kernels
from perflake.ui.queries.explanations import Explained, Sides
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.models.serving.formats import PRECISIONS
from perflake.warehouse.words import counted, duration, number

PHASES = {"prefill": "Time to first token", "decode": "Time per output token"}
KINDS = {
    "Attention": "#004488",
    "Projections": "#6699CC",
    "MLP or experts": "#DDAA33",
    "Communication": "#994455",
    "Small kernels and logits": "#EE99AA",
    "Engine overhead": "#555555",
    "Other requests": "#BBBBBB",
}
# Whether each has expert parallelism, and whether data-parallel attention.
SPLITS = {"tensor": (False, False), "expert": (True, False), "expert and request": (True, True)}
NOTHING, OWN = "nothing", "as published"


def ask(models: list[str], held: list[Target]) -> tuple[dict[str, Any], list[Target]]:
    newest = list(dict.fromkeys(Target(one.hardware, one.framework, None) for one in held))
    usual = kernels.usual_target(newest)
    places = [*st.columns(3), *st.columns(6)]
    with places[0]:
        name = filters.choice("Model", "model", models, "Qwen/Qwen3-32B")
    with places[1]:
        on = filters.choice("On", "on", [*newest, *held], usual, shown=names.target)
    with places[2]:
        others = [target for target in (*newest, *held) if target != on]
        default = next((t for t in others if t == Target("h100_sxm", on.framework, None)), None)
        vs = filters.choice(
            "Against",
            "vs",
            [NOTHING, *others],
            default,
            shown=lambda t: names.target(t) if isinstance(t, Target) else NOTHING,
        )
    sizes = {
        "tp": ("GPUs of a worker", 2),
        "concurrency": ("Users", 32),
        "input_tokens": ("Input (tokens)", 1024),
        "output_tokens": ("Output (tokens)", 1024),
    }
    load: dict[str, Any] = {}
    for place, (key, (label, default_size)) in zip(places[3:], sizes.items(), strict=False):
        with place:
            load[key] = filters.size(label, key, default_size)
    with places[7]:
        precision = filters.choice("Precision", "precision", [OWN, *PRECISIONS])
    with places[8]:
        cache = filters.choice("KV cache", "kv", [OWN, "bf16", "fp8"])
    formats = {"precision": precision, "kv_precision": cache}
    setup = {"model": name, "gpus": load.pop("tp"), **load}
    setup |= {key: word for key, word in formats.items() if word != OWN}
    return setup | ask_pools(setup["gpus"]), [t for t in (on, vs) if isinstance(t, Target)]


def ask_pools(gpus: int) -> dict[str, Any]:
    places = st.columns(6)
    with places[0]:
        split = filters.choice("Split by", "split", SPLITS)
    with places[1]:
        workers = filters.size("Workers", "workers", 1)
    with places[2]:
        drafts = filters.size("Drafted tokens", "draft_tokens", 0, least=0)
    with places[3]:
        prefills = filters.size("Prefill workers", "prefill_workers", 0, least=0)
    has_ep, has_dp = SPLITS[split]
    setup = {"ep": gpus if has_ep else 1, "attention_dp": has_dp, "workers": workers}
    if prefills:
        with places[4]:
            size = filters.size("GPUs of each", "prefill_gpus", gpus)
        with places[5]:
            has_ep, has_dp = SPLITS[filters.choice("Prefill split by", "prefill_split", SPLITS)]
        its = {
            "workers": prefills,
            "gpus": size,
            "ep": size if has_ep else 1,
            "attention_dp": has_dp,
        }
        setup |= {f"prefill_{key}": value for key, value in its.items()}
    return setup | {"draft_tokens": drafts}


def stacked(sides: Sides, phase: str) -> Any:
    rows = explanations.by_kind([*sides.values()], phase)
    rows = rows.with_columns(
        target=pl.Series([names.target([*sides][side]) for side in rows["side"]]),
        order=pl.col("kind").replace_strict(dict(zip(KINDS, range(len(KINDS)), strict=True))),
    )
    colour = alt.Color(
        "kind:N",
        scale=alt.Scale(domain=list(KINDS), range=list(KINDS.values())),
        title=None,
        legend=alt.Legend(columns=3),
    )
    return (
        alt.Chart(rows)
        .mark_bar(stroke="white", strokeWidth=0.6)
        .encode(
            alt.X("time_ms:Q", title=f"Estimated {PHASES[phase].lower()} (ms)"),
            alt.Y("target:N", title=None, sort=None),
            color=colour,
            order="order:Q",
            tooltip=charts.tooltips(rows, ("op", "time_ms", "basis")),
        )
    )


def waterfall(sides: Sides, changes: pl.DataFrame, phase: str) -> Any:
    ends = [names.target(target) for target in sides]
    steps = explanations.waterfall(changes.filter(phase=phase), *ends)
    colour = alt.Scale(
        domain=["total", "faster", "slower"], range=[charts.MUTED, "#2166AC", "#B2182B"]
    )
    return (
        alt.Chart(steps)
        .mark_bar()
        .encode(
            alt.X("start:Q", title=f"Estimated {PHASES[phase].lower()} (ms)"),
            alt.X2("end"),
            alt.Y("op:N", sort=None, title=None, axis=alt.Axis(labelOverlap=False)),
            color=alt.Color("effect:N", scale=colour, title=None),
            tooltip=charts.tooltips(steps, ("op", "change_ms")),
        )
    )


def in_words(found: Explained, target: Target) -> str:
    if not (its := found.sides.get(target)):
        return f"No estimate on {names.target(target)}: {found.refusals[target]}"
    return (
        f"Estimate: on {its['total_gpus']} × {names.target(target)}, the first token takes "
        f"{duration(its['ttft_ms'])} and each later one {duration(its['tpot_ms'])}, for "
        f"{number(its['output_throughput'])} output tok/s."
    )


def show_breakdown(found: Explained) -> None:
    (target, first), *_ = (sides := found.sides).items()
    for place, phase in zip(st.columns(2, gap="large"), PHASES, strict=True):
        with place:
            charts.draw(
                stacked(sides, phase), f"stacked_{phase}", 50 * len(sides), has_source=False
            )
    memory = first["memory"]
    largest = max(
        (op for op in first["ops"] if op["phase"] == "decode"), key=lambda op: op["share"]
    )
    text.note(
        f"On {names.target(target)}, the largest part of a later token is {largest['op']}, at "
        f"{largest['share']:.0%}. Each GPU holds {memory['weights_gib']:.1f} GiB of weights and "
        f"{memory['kv_cache_gib']:.1f} of {first['kv_dtype']} KV cache, of "
        f"{number(memory['usable_gib']) if memory['usable_gib'] else 'unknown'} GiB to use. "
        + " ".join(dict.fromkeys(note for one in sides.values() for note in one["notes"]))
    )
    if found.differences.height:
        st.header("What accounts for the difference")
        for warning in found.warnings:
            text.note(warning)
        for place, phase in zip(st.columns(2, gap="large"), PHASES, strict=True):
            with place:
                chart = waterfall(sides, found.differences, phase)
                charts.draw(chart, f"waterfall_{phase}", 250, has_source=False)
        tables.show(found.differences, "estimated_changes")
    st.header("Estimates by op")
    text.note(f"On {names.target(target)}.")
    ops = pl.DataFrame(first["ops"], infer_schema_length=None)
    tables.show(ops.drop("dataset_id"), "estimated_ops")


def against_measured(runs: pl.DataFrame, figure: str) -> Any:
    measured, predicted = f"measured_{figure}_ms", f"predicted_{figure}_ms"
    runs = runs.drop_nulls(measured)
    both = pl.concat([runs[measured], runs[predicted]])
    x, y = (
        charts.log_axis(both.alias(name), f"{word} {figure.upper()} (ms)")
        for name, word in ((measured, "Measured"), (predicted, "Estimated"))
    )
    tips = ("device", "model_family", "framework", "gpu_count", "concurrency", measured, predicted)
    rows = charts.with_devices(runs).select(*tips, "run_id", "file_id", "source_row")
    ends = [min(both, default=1), max(both, default=1)]
    equal = alt.Chart(pl.DataFrame({measured: ends, predicted: ends})).mark_line(color=charts.MUTED)
    dots = alt.Chart(rows).mark_point(filled=True, size=24, opacity=0.55)
    dots = dots.encode(
        alt.X(**x),
        alt.Y(**y),
        tooltip=charts.tooltips(rows, tips),
        **charts.by_device(runs["hardware"]),
    )
    return alt.layer(equal.encode(alt.X(**x), alt.Y(**y)), charts.traceable(dots, "run_id"))


def error_in_words(row: dict[str, Any]) -> str:
    errors = (
        f"{row[name]:.0f}% for {name.upper()}" for name in ("tpot", "ttft") if row[name] is not None
    )
    return (
        f"Over {counted(row['runs'], 'run')} of {'MoE' if row['is_moe'] else 'dense'} models, "
        f"the median error is {' and '.join(errors)}."
    )


def show_runs(predictions: pl.DataFrame) -> None:
    clicked = []
    for place, figure in zip(st.columns(2, gap="large"), ("ttft", "tpot"), strict=True):
        with place:
            clicked.append(charts.draw(against_measured(predictions, figure), figure, 320))
    for point in clicked:
        source.show(point)
    if (total := predictions["of_all"][0]) > predictions.height:
        text.note(f"The charts show {predictions.height:,} of {total:,} runs, drawn at random.")


covered, offered = release.ask(explanations.models), release.ask(explanations.targets)
if not (covered and offered):
    text.empty(
        "This release lacks model configurations or kernel tables. The public corpus has both.",
        "perflake ingest aiconfigurator",
    )
setup, targets = ask(covered, offered)
with st.spinner("Reading the targets' tables…"):
    found = release.ask(explanations.explained, tuple(targets), **setup)
text.answer(*(in_words(found, target) for target in targets))
if found.sides:
    show_breakdown(found)

st.header("Estimated against measured")
snapshot = release.current()
if (errors := release.ask(explanations.errors, explanations.journaled(snapshot))).height:
    st.text("\n".join(map(error_in_words, errors.to_dicts())))
    text.note("The model was fitted to the corpus's runs, so expect larger errors on your own.")
    if filters.switch("Show the runs, and the error by model, device and engine", "runs"):
        show_runs(explanations.predictions(snapshot))
        tables.show(explanations.errors_by_setup(snapshot), "errors", order="by model")
else:
    text.note("No run has been predicted yet. Launch the backtest job in the Dagster UI.")
