"""`vllm bench serve` and SGLang's `bench_serving`, which descend from one script."""

import re
from collections.abc import Iterator

from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.record import Fields, Record, count, day, number, words
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.metrics import canonical_stat
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.errors import BadFile
from perflake.warehouse.storage.content import Text

_JSON_KEYS = ("output_throughput", "request_throughput", "total_num_tokens")
_RATES = {
    "request_throughput": "request_throughput",
    "output_throughput": "output_throughput",
    "input_throughput": "prefill_throughput",
    "total_token_throughput": "total_throughput",
    "total_throughput": "total_throughput",
}
_LATENCY = re.compile(r"([a-z]+|p[\d.]+)_(ttft|tpot|itl|e2el|e2e_latency|ttlt)(_ms)?")
_ONLY_SGLANG = {"total_output_tokens_retokenized", "server_info", "mean_e2e_latency_ms"}

# The console's labels are translated to the keys of the JSON.
_KEYS = {
    "successful_requests": "completed",
    "failed_requests": "failed",
    "maximum_request_concurrency": "max_concurrency",
    "max_request_concurrency": "max_concurrency",
    "max_reqeuest_concurrency": "max_concurrency",  # SGLang long spelled it so.
    "traffic_request_rate": "request_rate",
    "request_rate_configured_rps": "request_rate",
    "benchmark_duration_s": "duration",
    "total_generated_tokens": "total_output_tokens",
    "total_generated_tokens_retokenized": "total_output_tokens_retokenized",
    "request_throughput_req_s": "request_throughput",
    "input_token_throughput_tok_s": "input_throughput",
    "output_token_throughput_tok_s": "output_throughput",
    "total_token_throughput_tok_s": "total_token_throughput",
    "acceptance_length": "spec_decode_acceptance_length",
}
_OPENING = re.compile(r"={3,} ?[A-Z][\w ]* Benchmark Result ?={3,}|Successful requests: ")
_FIELD = re.compile(r"([A-Z][^:]{2,60}):\s*(not set|\S*)(?: RPS\.)?[\s·]*(?:(?:#|<-|//|\().*)?")
_MOST_STRAY_LINES = 3
_SETTING = re.compile(r"(Maximum request concurrency|Traffic request rate): (\S+)")
_ARGUMENT = re.compile(r"[( ](model|num_prompts|max_concurrency|dataset_name)='?([^',)]+)")
_OFFLINE = re.compile(
    r"Throughput: ([\d.]+) requests/s, ([\d.]+) (?:total )?tokens/s(?:, ([\d.]+) output tokens/s)?"
)


def from_json(node: Node) -> list[Run]:
    fields = node.value
    if {"total_num_tokens", "requests_per_second", "tokens_per_second"} <= fields.keys():
        record = Record("vllm bench throughput", dict(fields), node.line, node.text)
        record.rates({"requests_per_second": "request_throughput"})
        record.rates({"tokens_per_second": "total_throughput"})
        return [record.run()]
    has_rate = any(key in fields and not isinstance(fields[key], dict) for key in _RATES)
    is_run = "completed" in fields or "successful_requests" in fields
    if has_rate and (is_run or any(map(_LATENCY.fullmatch, fields))):
        return [_run(_record(dict(fields), node.line, node.text))]
    return []


def take_latencies(record: Record) -> None:
    """Take the fields such as `p99_ttft_ms`. Without that ending they are in seconds."""
    for found in filter(None, map(_LATENCY.fullmatch, list(record.fields))):
        if stat := canonical_stat(found[1]):
            metric = found[2] if found[2] in ("ttft", "tpot", "itl") else "e2e_latency"
            record.figure(found[0], record.take(found[0]), metric, stat, "ms" if found[3] else "s")


def _record(fields: Fields, line: int, text: str) -> Record:
    return Record("sglang" if _ONLY_SGLANG & fields.keys() else "vllm", fields, line, text)


def _run(record: Record) -> Run:
    fields, take = record.fields, record.take
    completed = take("completed", "successful_requests")
    record.requests(completed, fields.get("failed"), fields.get("num_prompts"))
    record.rates(_RATES)
    take_latencies(record)

    def mean_tokens(side: str) -> int | None:
        """The lengths that were asked for are only upper limits, or are not used at all."""
        total, requests = number(fields.get(f"total_{side}_tokens")), count(completed)
        return count(total / requests) if total and requests else None

    speculates = number(fields.get("spec_decode_acceptance_length") or fields.get("accept_length"))
    # `backend` is the client's protocol, and only SGLang's own is spoken by one engine alone.
    backend = slug(str(fields.get("backend")))
    is_native = record.tool == "sglang" and backend in ("sglang", "sglang_native")
    setup = Setup(
        model=words(take("model_id", "model")),
        input_tokens=mean_tokens("input"),
        output_tokens=mean_tokens("output"),
        concurrency=count(take("max_concurrency")),
        request_rate=number(take("request_rate")),
        measured_on=day(fields.get("date")),
        speculation="speculative" if speculates else None,
        # The fields below are there only if `--metadata` added them.
        hardware=words(take("hardware", "gpu", "gpu_type")),
        gpu_count=count(take("gpu_count", "num_gpus")),
        tensor_parallel=count(take("tensor_parallel_size", "tp")),
        precision=words(take("precision", "quantization")),
        framework=words(take("framework", "engine")) or ("sglang" if is_native else None),
    )
    if isinstance(info := fields.get("server_info"), dict):
        setup |= _server(info)
    return record.run(setup)


def _server(info: Fields) -> Setup:
    """SGLang's own arguments, or behind a router those of each prefill and decode worker."""
    pools = [pool if isinstance(pool := info.get(k), list) else [] for k in ("prefill", "decode")]
    servers = [one for pool in pools for one in pool if isinstance(one, dict)] or [dict(info)]
    servers = [
        {**one, **inner} if isinstance(inner := one.get("server_args"), dict) else one
        for one in servers
    ]
    last = servers[-1]
    if not count(last.get("tp_size")):
        return Setup()

    def gpus(server: Fields) -> int:
        tp, pp, dp = (count(server.get(f"{kind}_size")) or 1 for kind in ("tp", "pp", "dp"))
        return tp * pp * (1 if server.get("enable_dp_attention") else dp)

    is_split = any(pools) or last.get("disaggregation_mode") in ("prefill", "decode")
    return Setup(
        framework="sglang",
        framework_version=words(last.get("version")),
        model=words(last.get("model_path")),
        precision=words(last.get("quantization")),
        speculation=words(last.get("speculative_algorithm")),
        tensor_parallel=count(last.get("tp_size")),
        disaggregated=is_split,
        gpu_count=count(sum(map(gpus, servers))) if all(pools) or not is_split else None,
    )


def from_text(content: Text) -> Iterator[Run]:
    if not _OPENING.search(content.text) and not _OFFLINE.search(content.text):
        return
    lines, index = content.lines.to_list(), 0
    settings: Fields = {}
    while index < len(lines):
        line, index = lines[index], index + 1
        if "Namespace(" in line:
            settings = {key: value for key, value in _ARGUMENT.findall(line) if value != "None"}
        elif setting := _SETTING.search(line):
            settings[_KEYS[slug(setting[1])]] = setting[2]
        elif offline := _OFFLINE.search(line):
            record = Record("vllm bench throughput", {}, index)
            for kind, value in zip(("request", "total", "output"), offline.groups(), strict=True):
                record.figure(kind, value, f"{kind}_throughput")
            yield record.run()
        elif opening := _OPENING.search(line):
            fields, end, is_closed = _block(lines, index - 1, opening)
            if (
                end == len(lines)
                and not is_closed
                and not re.search(r"(\n|\.\d\d *)$", content.text)
            ):
                raise BadFile("the file is truncated inside a result block. Copy it again.", end)
            if fields.keys() & _RATES.keys() or (is_closed and "completed" in fields):
                record = _record(settings | fields, index, "\n".join(lines[index - 1 : end]))
                if not is_closed:
                    said = "The block has no closing line, so figures may be missing."
                    record.findings.append(Problem("incomplete_block", "info", said))
                yield _run(record)
            settings, index = {}, max(index, end)


def _block(
    lines: list[str], first: int, opening: re.Match[str]
) -> tuple[dict[str, str], int, bool]:
    """Its fields, the number of its last line, and whether that is the closing rule."""
    # The margin is what a logger or a quote puts before each line.
    margin = re.sub(r"\d+", r"\\d+", re.escape(lines[first][: opening.start()].strip()[-200:]))
    fields: dict[str, str] = {}
    end, strays, before_strays = first + 1, 0, None
    for index in range(first + opening[0].startswith("="), len(lines)):
        line = re.sub(rf"^\s*{margin}", "", lines[index]).strip()
        if re.match(r"={10,}[\s`]*$", line):
            return fields, index + 1, True
        if found := _FIELD.fullmatch(line):
            latency = re.fullmatch(r"(\S+) (TTFT|TPOT|ITL|E2EL|E2E Latency) \(ms\)", found[1])
            key = f"{latency[1].lower()}_{slug(latency[2])}_ms" if latency else slug(found[1])
            if (key := _KEYS.get(key, key)) == "completed" and key in fields:
                break  # This is the next block, pasted without its banner.
            fields[key], end = found[2], index + 1
        elif line and not line.startswith("--"):
            # Something else wrote in between. What follows counts only if the block then closes.
            strays, before_strays = strays + 1, before_strays or (dict(fields), end)
            if strays > _MOST_STRAY_LINES or "```" in line or _OPENING.search(line):
                break
    return *(before_strays or (fields, end)), False


TOOL = Tool("bench_serve", _JSON_KEYS, from_json, from_text, version=1)
