"""GuideLLM's JSON report, with one run for each of its benchmarks."""

from typing import Any

from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.record import Fields, Record, at, count, number, words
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
    has_total = "prompt_tokens_per_second" in metrics
    for name, metric in (_RATES | {"tokens_per_second": "total_throughput"}).items():
        if has_total or name in _RATES:
            record.figure(f"{name}.mean", metrics.pop(name, {}).get("mean"), metric)
    for name, (metric, unit) in _LATENCIES.items():
        summary = metrics.pop(name, {})
        percentiles = found if isinstance(found := summary.get("percentiles"), dict) else {}
        for key, value in (summary | percentiles).items():
            if stat := canonical_stat(_STATS.get(key, key)):
                record.figure(f"{name}.{key}", value, metric, stat, unit)
    record.fields["mean"] = {name: one.get("mean") for name, one in metrics.items()}

    strategy = first("args.strategy", "config.strategy", "scheduler.strategy")
    kind = at(strategy, "type_") or at(strategy, "kind")
    model = first("worker.backend_model", "config.backend.model", "benchmarker.backend.model")
    setup = Setup(
        model=words(model or at(report, "args.model")),
        input_tokens=count(at(metrics, "prompt_token_count.mean")),
        output_tokens=count(at(metrics, "output_token_count.mean")),
        concurrency=1 if kind == "synchronous" else count(at(strategy, "streams")),
        request_rate=number(at(strategy, "rate")) if kind in ("constant", "poisson") else None,
    )
    return record.run(setup)


TOOL = Tool("guidellm", ("output_tokens_per_second",), from_json, version=1)
