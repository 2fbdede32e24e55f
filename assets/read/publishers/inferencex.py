"""InferenceX: its result files, and the rows of its API. Times are in seconds."""

import re

from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.text.vocabulary import mirrored
from perflake.assets.read.tools.bench_serve import take_latencies
from perflake.assets.read.tools.record import Record, count, day, number, words
from perflake.warehouse.catalog.metrics import canonical_stat
from perflake.warehouse.catalog.setup import Setup

_JSON_KEYS = ("tput_per_gpu", "output_tput_per_gpu")


def engine_version(image: str | None) -> str | None:
    """Read the tag of an engine's container image. A Dynamo image has Dynamo's version there."""
    found = re.search(r"[:#]v?(\d+\.\d+\.\d+(?:rc\d+)?(?:\.post\d+)?)(?![\d.])", image or "")
    return found[1] if found and "dynamo" not in (image or "") else None


def from_json(node: Node) -> list[Run]:
    fields = dict(node.value)
    if isinstance(fields.get("metrics"), dict):
        fields |= fields.pop("metrics")
    if not fields.keys() & _JSON_KEYS or not fields.keys() & {"hw", "hardware"}:
        return []
    record = Record("inferencex", fields, node.line, node.text)
    take = record.take
    is_split = str(take("disagg")).lower() == "true"
    prefill, decode, tp, pp = (
        count(fields.get(key)) or 0 for key in ("num_prefill_gpu", "num_decode_gpu", "tp", "pp")
    )
    # An aggregated row repeats its one GPU count in both fields.
    gpus = count((prefill and decode and prefill + decode) if is_split else max(prefill, decode))
    gpus = gpus or (None if is_split else count(tp * (pp or 1)))

    for kind, key in (("total", "tput_per_gpu"), ("output", "output_tput_per_gpu")):
        whole, each = number(fields.get(f"{kind}_tput_tps")), number(fields.get(key))
        by = decode or None if is_split and kind == "output" else gpus
        by = count(whole / each) if whole and each else by
        record.figure(key, take(key), f"{kind}_throughput_per_gpu", divided_by=by)
    record.rates({f"{kind}_tput_tps": f"{kind}_throughput" for kind in ("output", "total")})
    record.rates({"input_tput_tps": "prefill_throughput"})
    if gpus:
        record.figure("avg_power_w", take("avg_power_w"), "power", "mean", divided_by=gpus)
    take_latencies(record)
    for key in [key for key in fields if key.endswith("_intvty")]:
        # Each is 1 / the same statistic of TPOT, which for a deviation means nothing.
        stat = canonical_stat(key.removesuffix("_intvty"))
        if stat and stat not in ("std", "min", "max"):
            record.figure(key, take(key), "decode_speed", mirrored(stat))

    record.requests(take("num_requests_successful"), sent=fields.get("num_requests_total"))
    runner = words(fields.get("hw") or fields.get("hardware")) or ""  # It reads like b200-trt.
    device = re.match(r"(?:cluster:)?([a-z]+\d+[a-z]*)-", runner)
    scenario = words(take("scenario_type", "benchmark_type"))
    setup = Setup(
        model=words(take("model")),
        hardware=device[1] if device else runner or None,
        gpu_count=gpus,
        framework=words(take("framework")),
        framework_version=engine_version(words(fields.get("image"))),
        precision=words(take("precision")),
        speculation=words(take("spec_decoding", "spec_method")),
        tensor_parallel=tp or count(fields.get("decode_tp")),
        disaggregated=is_split,
        input_tokens=count(take("isl")) or count(fields.get("mean_input_tokens")),
        output_tokens=count(take("osl")) or count(fields.get("mean_output_tokens_actual")),
        concurrency=count(take("conc", "users")),
        scenario=scenario if "agentic" in (scenario or "") else None,
        measured_on=day(fields.get("date")),
    )
    return [record.run(setup)]


# Its records are made from those of vLLM's client, which would take them for its own.
TOOL = Tool("inferencex", _JSON_KEYS, from_json, version=1, order=-1)
