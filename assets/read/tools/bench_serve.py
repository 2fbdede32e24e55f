"""`vllm bench serve` and SGLang's `bench_serving`, which descend from one script.

`vllm bench sweep` and LMDeploy write the same fields as the rows of a table.
"""

import re
from collections.abc import Iterator, Sequence

from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools import bench_serve_console
from perflake.assets.read.tools.arguments import of_metadata, of_sglang_server, variant
from perflake.assets.read.tools.record import Fields, Record, count, day, number, per, runs_of
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.metrics import canonical_stat
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.storage.content import Text

_JSON_KEYS = ("output_throughput", "request_throughput")
_RATES = {
    "request_throughput": "request_throughput",
    "output_throughput": "output_throughput",
    "input_throughput": "prefill_throughput",
    "total_token_throughput": "total_throughput",
    "total_throughput": "total_throughput",
}
_LATENCY = re.compile(
    r"(mean|avg|average|median|std|min|max|p[\d.]+|p\d+_\d+)"
    r"_(ttft|tpot|itl|e2el|e2e_latency|ttlt)(_ms)?"
)
_ONLY_SGLANG = {"total_output_tokens_retokenized", "server_info", "mean_e2e_latency_ms"}
_ONLY_SGLANG_OFFLINE = {"last_gen_throughput", "last_generation_throughput_tok_s", "total_latency"}
_COLUMNS = {"completed", "total_input_tokens", "total_output_tokens", "output_throughput"}
_WHOLE_COLUMNS = "completed|failed|num_prompts|total_..?.put_tokens|max_concurrency|max_num_\\w+"
# The tools' own fields, and what people repeat of the load. None of these is a setting.
_OWN = re.compile(
    r"backend|endpoint_type|label|tag|benchmark_name|tokenizer|dataset_name"
    r"|num_prompts|(max_)?conc(urrency)?|request_rate|qps|bs|[io]sl|(\w+_)?(in|out)put_(len|tokens)"
    r"|completed|failed|rtfx|max_concurrent_requests|generated_texts|latencies|\w+_(lens|times|events)"
)
# What the client does unless it is told otherwise. Anything else is a setting.
_USUAL = {"burstiness": 1, "best_of": 1, "random_prefix_len": 0}
_RAMP = ("ramp_up_strategy", "ramp_up_start_rps", "ramp_up_end_rps")


def from_json(node: Node) -> list[Run]:
    fields = node.value
    has_rate = any(key in fields and not isinstance(fields[key], dict) for key in _RATES)
    is_run = "completed" in fields or "successful_requests" in fields
    if has_rate and (is_run or any(map(_LATENCY.fullmatch, fields))):
        return [_run(Record("vllm", dict(fields), node.line, node.text), _added(fields))]
    return []


def from_text(content: Text) -> Iterator[Run]:
    for table in find_tables(content, Header("total_output_tokens", _is_header)):
        yield from runs_of("vllm", table, rf"^(?!({_WHOLE_COLUMNS})$)", _of_row)
    for fields, line, text, is_closed in bench_serve_console.results(content):
        if fields.keys() & _RATES.keys() or (is_closed and "completed" in fields):
            record = Record("vllm", fields, line, text)
            if not is_closed:
                said = "The block has no closing line, so figures may be missing."
                record.findings.append(Problem("incomplete_block", "info", said))
            yield _run(record, fields.pop("metadata", ()))


def take_latencies(record: Record) -> None:
    """Take the fields such as `p99_ttft_ms`. Without that ending they are in seconds."""
    for found in filter(None, map(_LATENCY.fullmatch, list(record.fields))):
        if stat := canonical_stat(found[1].replace("_", ".")):
            metric = found[2] if found[2] in ("ttft", "tpot", "itl") else "e2e_latency"
            record.figure(found[0], record.take(found[0]), metric, stat, "ms" if found[3] else "s")


def _is_header(headings: Sequence[Heading]) -> bool:
    """A table in which someone has changed the units is no longer the tool's."""
    latencies = filter(None, (_LATENCY.fullmatch(heading.key) for heading in headings))
    is_own = all(found[3] for found in latencies) and not any(one.unit for one in headings)
    return is_own and {heading.key for heading in headings} >= _COLUMNS


def _of_row(record: Record) -> Run:
    fields = record.fields
    if not count(fields["completed"]) and number(fields["completed"]) != 0:
        record.fail("malformed_row", "It has no number of completed requests, so it is no run.")
    elif any(re.fullmatch("(?i)(grand )?total|sum|average|mean", str(v)) for v in fields.values()):
        record.fail("malformed_row", "It sums up other rows, so it is no run.")
    if "random_range_ratio" in fields and "mean_e2e_latency_ms" in fields and "bs" in fields:
        fields |= {"max_concurrency": record.take("bs"), "framework": "lmdeploy"}
        fields["lmdeploy_backend"], record.tool = fields["backend"], "lmdeploy"
    return _run(record, _added(fields))


def _added(fields: Fields) -> list[str]:
    """The keys that a user may have added: any of a sweep, or those where `--metadata` goes."""
    keys, metadata = list(fields), []
    if "run_number" in fields:
        return keys
    if {"num_prompts", "request_rate"} <= fields.keys():
        metadata = keys[keys.index("num_prompts") : keys.index("request_rate")]
    texts = [k for k, value in fields.items() if isinstance(value, str) and number(value) is None]
    return [*metadata, *texts]


def _settings(fields: Fields, added: Sequence[str]) -> list[str]:
    """The keys that may tell set-ups apart: those that were added, and an unusual load."""
    unusual = [key for key, usual in _USUAL.items() if number(fields.get(key)) not in (None, usual)]
    dataset = [] if fields.get("dataset_name") == "random" else ["dataset_name"]
    others = (key for key in added if not _OWN.fullmatch(slug(key)) and key not in _USUAL)
    return [*others, *unusual, *dataset, *_RAMP]


def _run(record: Record, added: Sequence[str]) -> Run:
    fields, take = record.fields, record.take
    is_offline = bool(_ONLY_SGLANG_OFFLINE & fields.keys())
    # `backend` is the client's protocol, and only SGLang's own is spoken by one engine alone.
    backend = slug(str(fields.get("backend")))
    own = ("engine", "runtime") if is_offline else ("sglang", "sglang_native")
    if record.tool == "vllm" and (_ONLY_SGLANG & fields.keys() or (is_offline and backend in own)):
        record.tool = "sglang"

    completed, failed = take("completed", "successful_requests"), fields.get("failed")
    if failed is None and isinstance(errors := fields.get("errors"), list) and errors:
        failed = sum(map(bool, errors))
    record.requests(completed, failed, fields.get("num_prompts"))
    record.rates(_RATES)
    take_latencies(record)

    speculates = number(fields.get("spec_decode_acceptance_length") or fields.get("accept_length"))
    setup = Setup(
        # The lengths that were asked for are only upper limits, or are not used at all.
        input_tokens=count(per(fields.get("total_input_tokens"), completed)),
        output_tokens=count(per(fields.get("total_output_tokens"), completed)),
        concurrency=count(take("max_concurrency")),
        request_rate=number(take("request_rate")),
        measured_on=day(fields.get("date")),
        speculation="speculative" if speculates else None,
        framework="sglang" if record.tool == "sglang" and backend in own else None,
        variant=variant(take("_benchmark_name", "benchmark_name", "label", "tag", "variant")),
        warmth="first_run" if number(fields.get("run_number")) == -1 else None,
    )
    setup |= of_metadata(fields, _settings(fields, added))
    if isinstance(info := fields.get("server_info"), dict):
        setup |= of_sglang_server(info)
    return record.run(setup)


TOOL = Tool("bench_serve", _JSON_KEYS, from_json, from_text, version=3)
