"""The one vocabulary of serving metrics, and the units that sources write them in."""

import re
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    higher_is_better: bool
    description: str


METRICS = {
    metric.name: metric
    for metric in (
        Metric("output_throughput", "tok/s", True, "Output tokens of the whole system."),
        Metric("total_throughput", "tok/s", True, "Input and output tokens of the whole system."),
        Metric("prefill_throughput", "tok/s", True, "Input tokens of the whole system."),
        Metric("output_throughput_per_gpu", "tok/s", True, "Output tokens, divided by GPUs."),
        Metric("total_throughput_per_gpu", "tok/s", True, "All tokens, divided by GPUs."),
        Metric(
            "unspecified_throughput",
            "tok/s",
            True,
            "A token rate that the source does not define. It is comparable with nothing else.",
        ),
        Metric("decode_speed", "tok/s", True, "Output tokens of one user's stream."),
        Metric("request_throughput", "req/s", True, "Completed requests of the whole system."),
        Metric("ttft", "ms", False, "Time to first token."),
        Metric("tpot", "ms", False, "Time per output token, after the first."),
        Metric("itl", "ms", False, "Time between two streamed chunks."),
        Metric("e2e_latency", "ms", False, "Time from request to last token."),
        Metric("power", "W", False, "Power draw."),
    )
}

STAT = re.compile(r"mean|median|min|max|std|p\d{1,2}(\.\d+)?")

# spelling -> (canonical unit, how many of those it is)
UNITS: dict[str, tuple[str, str]] = {
    **dict.fromkeys(("ms", "msec", "milliseconds"), ("ms", "1")),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), ("ms", "1000")),
    **dict.fromkeys(("us", "µs", "μs", "usec", "microseconds"), ("ms", "0.001")),
    **dict.fromkeys(("ns", "nanoseconds"), ("ms", "0.000001")),
    **dict.fromkeys(
        ("tok/s", "t/s", "tps", "tok/sec", "token/s", "tokens/s", "tokens/sec"), ("tok/s", "1")
    ),
    **dict.fromkeys(
        ("toks/s", "tokens/second", "tokens per second", "tokens per sec"), ("tok/s", "1")
    ),
    **dict.fromkeys(
        ("req/s", "rps", "qps", "req/sec", "requests per second", "requests/s", "requests/sec"),
        ("req/s", "1"),
    ),
    **dict.fromkeys(("w", "watts"), ("W", "1")),
    "kw": ("W", "1000"),
}


def convert(value: float, unit: str, to: str) -> float | None:
    """`value` in the unit `to`, or None if `unit` is not a unit of that quantity."""
    canonical, factor = UNITS.get(unit.lower(), (None, "1"))
    # In decimal, so that 613.28 s is 613280 ms and not 613279.9999999999.
    return float(Decimal(repr(value)) * Decimal(factor)) if canonical == to else None


def canonical_stat(word: str) -> str | None:
    word = word.lower()
    word = {"avg": "mean", "average": "mean", "p50": "median"}.get(word, word)
    return word if STAT.fullmatch(word) else None
