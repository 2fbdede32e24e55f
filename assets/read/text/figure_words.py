"""The words of a figure's label, and the metric that they add up to.

People put these words in any order: `aggregate_output_tok_s`, `Tput User (TPS)`, `ttft_p50_ms`. So
each phrase becomes a tag, and the set of tags decides. A word without a tag may change everything,
as "theoretical" and "draft" do, so a label that has one means nothing.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perflake.warehouse.catalog.metrics import METRICS, UNITS, Metric, canonical_stat

_PER_SECOND = r"(?:per )?(?:s|secs?|seconds?)"
_ONE = r"(?:user|stream|request|req|sequence|seq|client|session|slot)"
# The first phrase that fits wins. A tag in lower case is a unit, and an empty one is a filler.
_PHRASES = {
    "TTFT": r"ttft|ftl|(?:time to |latency to )?(?:first|1st) token(?: latency| time)?"
    r"|首 ?(?:token|字|包) ?(?:延迟|时延|时间)",
    "TPOT": r"tpot|(?:time|latency) per (?:output |generated )?token|per (?:output )?token latency",
    "ITL": r"itl|tbt|inter ?token(?: latency)?|time between tokens",
    "E2E": r"e2el?|end (?:to|2) end|request latency|端到端",
    "tok/s GPU": rf"(?:(?:toks?|tokens?|t) {_PER_SECOND}|tps) (?:per )?gpu",
    "tok/s": rf"(?:toks?|tokens?|tks?|t) {_PER_SECOND}|tps|tokps",
    "req/s": rf"(?:reqs?|requests?|queries) {_PER_SECOND}|[rq]ps",
    "ms TPOT": r"ms (?:per )?(?:output )?(?:token|tok)(?! latency)",
    "j/token": r"(?:energy )?(?:j|joules) (?:per )?(?:output )?tok(?:en)?",
    "ENERGY": r"energy per (?:output )?tok(?:en)?",
    "ms": r"ms|msecs?|millis(?:econds)?",
    "s": r"s|secs?|seconds?|秒",
    "us": r"us|usec|microseconds",
    "ns": r"ns|nanoseconds",
    "w": r"w|watts",
    "kw": r"kw",
    "GPU": r"per (?:gpu|device|card|chip)",
    "STREAM THROUGHPUT": r"per (?:user|stream)(?! latency)",
    "STREAM": rf"(?:per|single|each|one) (?:offered )?{_ONE}|user|stream|each|interactivity"
    r"|单用户|单请求",
    "SYSTEM": r"aggregated?|agg|combined|(?:across all|all|across) (?:users|streams|requests)",
    "WHOLE": r"overall|(?:whole |entire )?system|(?:whole|entire) server",
    "TOTAL": r"total|总",
    "IN THROUGHPUT": r"prompt processing",
    "DECODE THROUGHPUT": r"(?:token|text) generation",
    "IN": r"prompt (?:eval(?:uation)?|proc)|prefill|prompt|pp|input|预填充|输入",
    "OUT": r"output|out|completion|generated|输出",
    "DECODE": r"decode|decoding|tg|gen|generation|generating|generate|eval|解码|生成",
    "THROUGHPUT": r"(?:unspecified )?throughput|tput|thpt|thruput|吞吐[量率]?",
    "SPEED": r"speed|rate|速度",
    "LATENCY": r"latency|lat|延迟|时延",
    "POWER": r"(?:peak )?(?:gpu |board )?power(?: draw| consumption| usage)?(?: peak)?|功耗",
    "REQUESTS": r"requests?|reqs?|请求",
    "TOKENS": r"tokens?|toks?",
    "FLOOR": r"floor",
    "QUALIFIED": r"client|server|measured|observed|achieved|actual|sustained|effective",
    "": r"text|in|of|the",
}
_TAGS = list(_PHRASES)
_STAT = r"mean|avg|ave|average|median|med|min(?:imum)?|max(?:imum)?|std(?: ?dev)?|stdev|平均"
_PHRASE = re.compile(
    "(?:"
    + "|".join(f"({phrase})" for phrase in _PHRASES.values())
    + rf"|(?P<stat>{_STAT}|p ?\d\d?(?:\.\d+)?|p999|\d\d(?:\.\d)?(?:th)? (?:percentile|pct))"
    + r"|(?P<other>\S+))(?: |$)"
)
_STAT_NAMES = {"ave": "mean", "平均": "mean", "med": "median", "p999": "p99.9"}
_CHINESE = "平均|端到端|单用户|单请求|预填充|输入|输出|解码|生成|请求|吞吐[量率]?|速度|总"
_WORD = re.compile(rf"p?\d+\.\d+|{_CHINESE}|(?:(?!{_CHINESE})[^\W_])+")
_TIMES = {"TTFT": "ttft", "TPOT": "tpot", "ITL": "itl", "E2E": "e2e_latency"}
_OF_A_RATE = {"STREAM", "SYSTEM", "WHOLE", "TOTAL", "IN", "OUT", "DECODE", "GPU"}


@dataclass(frozen=True)
class Meaning:
    metric: Metric
    stat: str | None
    unit: str | None


def tags_of(text: str) -> list[str | None]:
    """The tags in the order of their words. None stands for a word that has no tag."""
    return list(_tags(text))


def _tags(text: str) -> Iterator[str | None]:
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).lower()
    text = re.sub(r"(?<=p\d\d)_(?=9(?!\d))", ".", text.replace("µ", "u").replace("μ", "u"))
    for found in _PHRASE.finditer(" ".join(_WORD.findall(text))):
        if stat := found["stat"]:
            yield f"={_stat(stat)}"
        elif found["other"]:
            yield None
        else:
            yield from _TAGS[(found.lastindex or 1) - 1].split()


def _stat(written: str) -> str | None:
    if written[0].isdigit():
        written = "p" + re.split(r"th| ", written)[0]
    word = "std" if written.startswith("std") else written.replace(" ", "").removesuffix("imum")
    return canonical_stat(_STAT_NAMES.get(word, word))


def meaning_of(tags: Sequence[str | None]) -> Meaning | None:
    if None in tags:
        return None
    said = {tag for tag in tags if tag}
    stats, units = [tag[1:] for tag in said if tag[0] == "="], [tag for tag in said if tag in UNITS]
    if len(stats) > 1 or len(units) > 1:
        return None
    stat, unit = next(iter(stats), None), next(iter(units), None)
    words = said - {f"={stat}", unit, "FLOOR", "QUALIFIED"}
    metric = METRICS.get(_metric(words, UNITS[unit][0] if unit else None) or "")
    if metric is None or (unit and UNITS[unit][0] != metric.unit):
        return None
    return Meaning(metric, stat, unit)


def is_explicit(tags: Sequence[str | None]) -> bool:
    """Whether the words name a metric even without a unit, which `Output` and `Latency` do not."""
    said = {*tags}
    is_a_speed = "SPEED" in said and bool(said & _OF_A_RATE)
    return is_a_speed or bool(said & {*_TIMES, "THROUGHPUT", "POWER", "ENERGY"})


def is_bare_output(tags: Sequence[str | None]) -> bool:
    """`Output tok/s` is a server's rate to those who run one, and a stream's to those who rent."""
    return "OUT" in tags and not {"THROUGHPUT", "SYSTEM", "WHOLE", "TOTAL", "GPU"} & {*tags}


def _metric(words: set[str], unit: str | None) -> str | None:
    if times := words & _TIMES.keys():
        harmless = {"DECODE", "OUT"} if "TPOT" in times else {"REQUESTS"}
        is_plain = len(times) == 1 and words <= {*times, *harmless, "LATENCY"}
        return _TIMES[times.pop()] if is_plain else None
    if "LATENCY" in words:
        return "e2e_latency" if words <= {"LATENCY", "STREAM"} else None
    if "POWER" in words or unit == "W":
        return "power" if words <= {"POWER"} else None
    if "ENERGY" in words or unit == "J/token":
        return "energy_per_token" if words <= {"ENERGY"} else None
    if unit == "req/s" or "REQUESTS" in words:
        is_rate = words <= {"REQUESTS", "THROUGHPUT", "WHOLE", "TOTAL", "SYSTEM"}
        return "request_throughput" if is_rate else None
    is_vague = unit != "tok/s" and not words & {"THROUGHPUT", "SPEED"}
    if is_vague and ("TOKENS" in words or not words & _OF_A_RATE):
        return None
    return _token_rate(words)


def _token_rate(words: set[str]) -> str | None:
    generates, whole = words & {"OUT", "DECODE"}, words & {"SYSTEM", "WHOLE", "TOTAL"}
    if "IN" in words:
        return None if generates or words & {"STREAM", "GPU"} else "prefill_throughput"
    if "STREAM" in words:
        return None if whole or "GPU" in words else "decode_speed"
    per_gpu = "_per_gpu" if "GPU" in words else ""
    if generates and (whole or per_gpu):
        return f"output_throughput{per_gpu}"
    if generates:
        return "output_throughput" if "OUT" in words and "SPEED" not in words else "decode_speed"
    if "TOTAL" in words:
        return f"total_throughput{per_gpu}"
    # A bare token rate is unspecified, because nothing says whose tokens it counts.
    return f"{'output' if 'SYSTEM' in words else 'unspecified'}_throughput{per_gpu}"
