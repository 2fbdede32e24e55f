"""What the labels of serving results mean: `pp tok/s`, `p95 TTFT`, `quant`."""

import re
from dataclasses import dataclass

from perflake.warehouse.catalog.metrics import METRICS, UNITS, canonical_stat
from perflake.warehouse.catalog.names import slug

_SETUP_LABELS = {
    "model": ("model_id", "model_name"),
    "hardware": ("gpu", "device", "accelerator"),
    "gpu_count": ("gpus", "num_gpus"),
    "framework": ("backend", "engine", "runtime"),
    "framework_version": ("version",),
    "precision": ("quant", "quantization", "quantisation", "dtype"),
    "speculation": (),
    "input_tokens": ("isl", "input_len", "input_length", "prompt_tokens"),
    "output_tokens": ("osl", "output_len", "output_length"),
    "context_tokens": ("ctx", "context", "context_length", "ctx_tg"),
    "concurrency": ("conc", "users", "max_concurrency"),
    "measured_on": ("date",),
}
_SETUP = {label: name for name, labels in _SETUP_LABELS.items() for label in (name, *labels)}

# A bare rate is `unspecified_throughput`: nothing says whose tokens it counts.
_METRIC_LABELS = {
    "unspecified_throughput": ("", "throughput", "speed"),
    "prefill_throughput": ("pp", "prefill", "prompt_processing", "input_throughput"),
    "decode_speed": ("per_user", "user_speed", "stream_speed"),
    "request_throughput": ("requests",),
    "ttft": ("time_to_first_token",),
    "tpot": ("time_per_output_token",),
    "e2e_latency": ("e2e", "e2el"),
}
_METRICS = {label: name for name in METRICS for label in (name, *_METRIC_LABELS.get(name, ()))}
_BY_UNIT_ALONE = {"W": "power", "req/s": "request_throughput", "tok/s": "unspecified_throughput"}

# Longest first, so that `tok/s` is not read as `s`. Headers also write it as `tok_s` or `tok s`.
_SPELLED = {slug(unit): unit for unit in sorted(UNITS, key=len, reverse=True)}


@dataclass(frozen=True)
class Meaning:
    metric: str
    stat: str | None
    unit: str | None


def setup_column(label: str) -> str | None:
    return _SETUP.get(slug(label))


def mirrored(stat: str) -> str:
    """The percentile of a speed that `stat` of the streams reach: a p95 floor is p5."""
    return f"p{round(100 - float(stat[1:]), 6):g}" if stat.startswith("p") else stat


def figure_meaning(label: str) -> Meaning | None:
    words = re.findall(r"p\d+\.\d+|[^\W_]+", label.lower().replace("µ", "u").replace("μ", "u"))
    stats = [stat for word in words if (stat := canonical_stat(word))]
    name = "_".join(word for word in words if not canonical_stat(word) and word != "floor")
    unit = None
    for spelled, its_unit in _SPELLED.items():
        if name == spelled or name.endswith(f"_{spelled}"):
            name, unit = name.removesuffix(spelled).rstrip("_"), its_unit
            break
    metric = _METRICS.get(name) if name else None
    if unit and metric in (None, "unspecified_throughput") and name in _METRICS:
        metric = _BY_UNIT_ALONE.get(UNITS[unit][0])
    if metric is None or len(stats) > 1 or (unit and UNITS[unit][0] != METRICS[metric].unit):
        return None
    stat = stats[0] if stats else None
    return Meaning(metric, mirrored(stat) if stat and "floor" in words else stat, unit)
