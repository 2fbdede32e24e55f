"""A row of InferenceX as a run. Its times are in seconds."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import isclose

from perflake.assets.read.publishers.inferencex.export import exported_rows
from perflake.assets.read.publishers.inferencex.layout import layout
from perflake.assets.read.publishers.inferencex.lengths import drawn_up_to
from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.text.vocabulary import mirrored
from perflake.assets.read.tools.bench_serve import take_latencies
from perflake.assets.read.tools.record import (
    Fields,
    Record,
    at,
    count,
    day,
    malformed,
    number,
    words,
)
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.metrics import canonical_stat
from perflake.warehouse.catalog.publishers import INFERENCEX
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.storage.content import Text

_JSON_KEYS = ("tput_per_gpu", "output_tput_per_gpu", "request_metrics")
_VERSION = re.compile(
    r"(?:[:#]v?|:sglang-|_atom|-atom)(\d+\.\d+\.\d+(rc\d+)?(\.post\d+)?)(?![\d.])"
)
# The API's keys that are no name of the model, or that of a whole line.
_CHECKPOINTS = {
    "dsr1": "DeepSeek-R1-0528",
    "dsv2lite": "DeepSeek-Coder-V2-Lite-Instruct",
    "dsv4": "DeepSeek-V4-Pro",
    "gemma4": "Gemma-4-31B",
    "llama70b": "Llama-3.3-70B-Instruct",
    "qwen3.5": "Qwen3.5-397B-A17B",
}
# Slots empty as a benchmark ends, and a median is no mean, but neither makes this factor.
_FAR_OFF = 10
# Where the newer agentic results keep the figures that the older ones have at the top.
_NESTED = {
    "tput_per_gpu": "throughput.per_gpu.total_tput_tps",
    "output_tput_per_gpu": "throughput.per_gpu.output_tput_tps",
    "input_tput_per_gpu": "throughput.per_gpu.input_tput_tps",
    "total_tput_tps": "throughput.total.tokens_per_second",
    "output_tput_tps": "throughput.output.tokens_per_second",
    "input_tput_tps": "throughput.input.tokens_per_second",
    "mean_input_tokens": "tokens.input.mean",
    "mean_output_tokens_actual": "tokens.output_actual.mean",
}


def engine_version(image: str | None) -> str | None:
    """Read the tag of an engine's container image. A Dynamo image has Dynamo's version there."""
    found = _VERSION.search(image or "")
    return found[1] if found and "dynamo" not in (image or "") else None


def from_json(node: Node) -> list[Run]:
    fields = dict(node.value)
    if is_published := isinstance(fields.get("metrics"), dict):
        fields |= fields.pop("metrics")
    if not fields.keys() & _JSON_KEYS or not fields.keys() & {"hw", "hardware"}:
        return []
    return [_run(Record("inferencex", _flattened(fields), node.line, node.text), is_published)]


def from_text(content: Text) -> Iterator[Run]:
    for line, row in exported_rows(content):
        if isinstance(row, str):
            yield malformed("inferencex", line, row)
        elif row.get("hardware_key"):
            yield _run(Record("inferencex", row, line), is_published=True)
        else:
            yield malformed("inferencex", line, "It has no Hardware Key, so it is no run.")


def _flattened(fields: Fields) -> Fields:
    nested = fields.get("request_metrics")
    flat = {key: value for key, path in _NESTED.items() if (value := at(nested, path)) is not None}
    for name in ("ttft", "tpot", "itl", "e2el", "intvty"):
        if isinstance(summary := at(nested, f"latency.{name}"), dict):
            flat |= {f"{stat.replace('p50', 'median')}_{name}": summary[stat] for stat in summary}
    return flat | fields


def _run(record: Record, is_published: bool) -> Run:
    """Anyone can run its harness, and draw lengths as they like. A published run is its own."""
    fields, take = record.fields, record.take
    scenario = words(take("scenario_type", "benchmark_type"))
    scenario = scenario if "agentic" in (scenario or "") else None
    spread = layout(fields)
    _take_rates(record, spread)
    _take_interactivity(record, is_agentic=bool(scenario))
    take_latencies(record)
    # Where it accounts for its requests, the total includes those of the warm-up.
    failed = at(fields, "request_accounting.records_error_dropped")
    sent = fields.get("num_requests_total") if failed is None else None
    record.requests(take("num_requests_successful"), failed, sent)

    framework, model = words(take("framework")), words(take("model"))
    isl, osl = count(take("isl")), count(take("osl"))
    setup = Setup(
        model=model,
        checkpoint=_CHECKPOINTS.get(model or ""),
        framework=framework,
        framework_version=engine_version(words(fields.get("image"))),
        precision=words(take("precision")),
        speculation=words(take("spec_decoding", "spec_method")),
        input_tokens=isl or count(fields.get("mean_input_tokens")),
        output_tokens=osl or count(fields.get("mean_output_tokens_actual")),
        concurrency=count(take("conc", "users")),
        scenario=scenario,
        settings=_settings(fields, framework),
        measured_on=day(fields.get("date")),
    )
    if is_published and not scenario:
        setup |= drawn_up_to(isl, osl)
        _check_rate(record, setup, spread.gpu_count or 0)
    run = record.run(setup | spread | _hardware(fields) | _take_power(record, spread))
    return replace(run, publisher=INFERENCEX if is_published else None)


def _check_rate(record: Record, setup: Setup, gpus: int) -> None:
    """By Little's law, the tokens per second follow from the concurrency and a request's time."""
    total = record.value("total_throughput_per_gpu") * gpus
    seconds = record.value("e2e_latency", "median") / 1000
    if not (total and seconds and setup.concurrency and setup.input_tokens and setup.output_tokens):
        return
    expected = setup.concurrency * (setup.input_tokens + setup.output_tokens) / seconds
    if not 1 / _FAR_OFF < total / expected < _FAR_OFF:
        said = (
            f"{setup.concurrency:,} requests in flight for {seconds:.4g} s each make about "
            f"{expected:,.0f} tok/s, but its GPUs add up to {total:,.0f}."
        )
        record.findings.append(Problem("contradicts_concurrency", "error", said))


def _take_power(record: Record, spread: Setup) -> Setup:
    """A disaggregated run's joules are its decode GPUs' only, so its energy is left to follow."""
    if gpus := spread.gpu_count:
        record.figure("avg_power_w", record.take("avg_power_w"), "power", "mean", divided_by=gpus)
    if not spread.disaggregated:
        record.rates({"joules_per_output_token": "energy_per_token"})
    is_metered = record.value("power", "mean") or record.value("energy_per_token")
    return Setup(power_scope="gpus" if is_metered else None)


def _take_rates(record: Record, spread: Setup) -> None:
    fields, gpus = record.fields, spread.gpu_count
    total, output, given = (
        number(fields.get(f"{kind}tput_per_gpu")) or 0 for kind in ("", "output_", "input_")
    )
    # A disaggregated run's output is over its decode GPUs, unless the parts add up to the total.
    is_over_all = not spread.disaggregated or isclose(given + output, total, rel_tol=1e-4)
    for kind, key in (("total", "tput_per_gpu"), ("output", "output_tput_per_gpu")):
        whole, each = number(fields.get(f"{kind}_tput_tps")), number(fields.get(key))
        by = gpus if kind == "total" or is_over_all else spread.decode_gpus
        by = count(whole / each) if whole and each else by
        if by or kind == "total" or is_over_all:
            record.figure(key, record.take(key), f"{kind}_throughput_per_gpu", divided_by=by)
    record.rates({f"{kind}_tput_tps": f"{kind}_throughput" for kind in ("output", "total")})
    record.rates({"input_tput_tps": "prefill_throughput"})


def _take_interactivity(record: Record, is_agentic: bool) -> None:
    """Each is 1 / the same statistic of TPOT, which for a deviation means nothing."""
    fields = record.fields
    for key in [key for key in fields if key.endswith("_intvty")]:
        written = key.removesuffix("_intvty")
        if (stat := canonical_stat(written)) in (None, "std", "min", "max"):
            continue
        # Some agentic results give a percentile of the speeds instead, which is the other tail.
        step = number(fields.get(f"{written}_itl") or fields.get(f"{written}_tpot")) or 0
        is_inverse = isclose((number(fields[key]) or 0) * step, 1, rel_tol=0.01)
        if not is_agentic or is_inverse or stat in ("mean", "median"):
            record.figure(key, record.take(key), "decode_speed", mirrored(str(stat)))


def _hardware(fields: Fields) -> Setup:
    if fields.get("prefill_hw") != fields.get("decode_hw"):
        pools = {key: words(fields.get(key)) for key in ("prefill_hw", "decode_hw")}
        return Setup.of({"hardware": None, "settings": pools})
    runner = words(fields.get("hw") or fields.get("hardware")) or ""  # It reads like b200-trt.
    device = re.match(r"(?:cluster:)?([a-z]+\d+[a-z]*)(?:-|$)", runner)
    return Setup(hardware=device[1] if device else runner or None)


def _settings(fields: Fields, framework: str | None) -> Fields:
    offload = words(fields.get("kv_offloading") or fields.get("offloading"))
    stated = {
        "kv_offloading": offload or words(fields.get("offload_mode")),
        # The catalog calls `dynamo-sglang` and `mori-sglang` by their engine.
        "stack": framework if re.match(r"(dynamo|mori|llm-?d)-", framework or "") else None,
    }
    for key in ("kv_offload_backend", "kv_p2p_transfer", "router"):
        stated[key] = words(
            at(fields, f"{key}.name") or fields.get(key) or fields.get(f"{key}_name")
        )
    return {key: value for key, value in stated.items() if value not in ("none", "off")}


# Its records are made from those of vLLM's client, which would take them for its own.
TOOL = Tool("inferencex", _JSON_KEYS, from_json, from_text, version=3, order=-1)
