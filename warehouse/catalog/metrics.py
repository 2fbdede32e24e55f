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

    @property
    def worse(self) -> int:
        """The sign of a change for the worse."""
        return -1 if self.higher_is_better else 1

    @property
    def needs_unit(self) -> bool:
        """Times come in seconds as often as in ms, and a bare "throughput" may count requests."""
        return self.unit == "ms" or self.name == "unspecified_throughput"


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
        Metric("power", "W", False, "Power draw. The run's power_scope says whose."),
        Metric(
            "energy_per_token",
            "J/token",
            False,
            "Energy for each output token, its prompt's share included. The run's power_scope says "
            "whose.",
        ),
    )
}

STAT = re.compile(r"mean|median|min|max|std|p\d{1,2}(\.\d+)?")

# For each spelling of a unit, the canonical unit and how many of those it is.
UNITS: dict[str, tuple[str, str]] = {
    spelling: (unit, factor)
    for unit, factor, spellings in (
        ("ms", "1", ("ms", "msec", "milliseconds")),
        ("ms", "1000", ("s", "sec", "secs", "seconds")),
        ("ms", "0.001", ("us", "µs", "μs", "usec", "microseconds")),
        ("ms", "0.000001", ("ns", "nanoseconds")),
        ("tok/s", "1", ("tok/s", "t/s", "tps", "tok/sec", "token/s", "tokens/s", "tokens/sec")),
        ("tok/s", "1", ("toks/s", "tokens/second", "tokens per second", "tokens per sec")),
        ("req/s", "1", ("req/s", "rps", "qps", "req/sec")),
        ("req/s", "1", ("requests per second", "requests/s", "requests/sec")),
        ("W", "1", ("w", "watts")),
        ("W", "1000", ("kw",)),
        ("J/token", "1", ("j/token", "j/tok")),
    )
    for spelling in spellings
}


def convert(value: float, unit: str, to: str) -> float | None:
    """`value` in the unit `to`, or None if `unit` is not a unit of that quantity."""
    canonical, factor = UNITS.get(unit.lower(), (None, "1"))
    # The product is taken in decimal, so that 613.28 s is 613280 ms and not 613279.9999999999.
    return float(Decimal(repr(value)) * Decimal(factor)) if canonical == to else None


def canonical_stat(word: str) -> str | None:
    word = word.lower()
    word = {"avg": "mean", "average": "mean", "p50": "median"}.get(word, word)
    return word if STAT.fullmatch(word) else None
