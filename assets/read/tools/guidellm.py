"""GuideLLM's JSON report, with one run for each of its benchmarks."""

from datetime import UTC, date, datetime
from typing import Any

from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.arguments import of_metadata
from perflake.assets.read.tools.record import Fields, Record, at, count, day, number, words
from perflake.warehouse.catalog.metrics import canonical_stat
from perflake.warehouse.catalog.setup import Setup

# Its `time_per_output_token_ms` includes the first token in newer versions, and is left as extra.
_LATENCIES = {
    "time_to_first_token_ms": ("ttft", "ms"),
    "inter_token_latency_ms": ("tpot", "ms"),
    "request_latency": ("e2e_latency", "s"),
}
_RATES = {
    "requests_per_second": "request_throughput",
    "output_tokens_per_second": "output_throughput",
    "prompt_tokens_per_second": "prefill_throughput",
}
_NO_METADATA = ("variant", "scenario", "caveats", "measured_on")
_STATS = {"std_dev": "std", "p001": "p0.1", "p01": "p1", "p05": "p5", "p999": "p99.9"}


def from_json(node: Node) -> list[Run]:
    if not isinstance(node.value.get("benchmarks"), list):
        return []
    return [
        _run(one, node.value)
        for one in node.items_of("benchmarks")
        if isinstance(at(one.value, "metrics.output_tokens_per_second"), dict)
    ]


def _run(node: Node, report: Fields) -> Run:
    def first(*paths: str) -> Any:
        """The places differ between the layouts."""
        return next(filter(None, (at(node.value, path) for path in paths)), None)

    record = Record("guidellm", dict(node.value), node.line, node.text)
    metrics = {name: at(one, "successful") for name, one in record.take("metrics").items()}
    metrics = {name: one for name, one in metrics.items() if isinstance(one, dict)}
    totals = first("request_totals", "metrics.request_totals")
    record.requests(at(totals, "successful"), at(totals, "errored"))

    # Before it had a rate of prompt tokens, its `tokens_per_second` was no rate of all tokens.
    rates = _RATES | {"tokens_per_second": "total_throughput"}
    given, total = (number(at(metrics, f"{p}tokens_per_second.mean")) for p in ("prompt_", ""))
    if "prompt_tokens_per_second" not in metrics:
        del rates["tokens_per_second"]
    elif given and total and given > total:
        # It times prompts from the first first token to the last, and these may come at once.
        del rates["prompt_tokens_per_second"]
    for name, metric in rates.items():
        record.figure(f"{name}.mean", metrics.pop(name, {}).get("mean"), metric)
    for name, (metric, unit) in _LATENCIES.items():
        summary = metrics.pop(name, {})
        percentiles = found if isinstance(found := summary.get("percentiles"), dict) else {}
        for key, value in (summary | percentiles).items():
            if stat := canonical_stat(_STATS.get(key, key)):
                record.figure(f"{name}.{key}", value, metric, stat, unit)
    record.fields["mean"] = {name: one.get("mean") for name, one in metrics.items()}

    strategy = first("args.strategy", "config.strategy", "scheduler.strategy")
    kind = words(at(strategy, "type_") or at(strategy, "kind"))
    limit = at(strategy, "max_concurrency") if kind == "throughput" else None
    model = first("worker.backend_model", "config.backend.model", "benchmarker.backend.model")
    setup = Setup(
        model=words(model or at(report, "args.model")),
        input_tokens=count(at(metrics, "prompt_token_count.mean")),
        output_tokens=count(at(metrics, "output_token_count.mean")),
        measured_on=_day_of(number(first("start_time", "run_stats.start_time"))),
    )
    setup |= load_of(kind, at(strategy, "streams") or at(strategy, "rate") or limit)
    return record.run(setup | _of_labels(at(report, "config.metadata.labels")))


def _of_labels(labels: Any) -> Setup:
    """What `--label` says. A label that is named as a field of a set-up is that field."""
    if not isinstance(labels, dict):
        return Setup()
    others = {k: v for k, v in labels.items() if k not in _NO_METADATA}
    caveat = words(labels.get("caveats"))
    return of_metadata(others, others) | Setup(
        variant=words(labels.get("variant")),
        scenario=words(labels.get("scenario")),
        caveats=(caveat,) if caveat else None,
        measured_on=day(labels.get("measured_on")),
    )


def load_of(strategy: str | None, size: Any) -> Setup:
    """A sweep has many strategies, so nothing further away says what this one leaves open."""
    is_paced = strategy in ("constant", "poisson")
    concurrency = 1 if strategy == "synchronous" else None if is_paced else count(size)
    load = {"concurrency": concurrency, "request_rate": number(size) if is_paced else None}
    arrivals = Setup(settings={"arrivals": strategy if is_paced else None})
    return Setup.of(load) | arrivals if strategy else Setup()


def _day_of(seconds: float | None) -> date | None:
    return datetime.fromtimestamp(seconds, UTC).date() if seconds and 1e9 < seconds < 1e10 else None


TOOL = Tool("guidellm", ("output_tokens_per_second",), from_json, version=3)
