"""llama.cpp's llama-bench, and llama-benchy, which runs like tests against any server."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.record import (
    Fields,
    Record,
    at,
    count,
    day,
    malformed,
    number,
    rows_of,
    words,
)
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.storage.content import Text

_TEST = re.compile(
    r"(?:(?P<load>ctx_)?(?P<phase>pp|tg)\s*(?P<tokens>\d*)(?:\s*\+\s*tg\s*(?P<then>\d+))?)"
    r"(?:\s*@\s*d\s*(?P<depth>\d+))?(?:\s*\(c(?P<concurrency>\d+)\))?"
)
_QUANT = re.compile(r" ((?:I?Q|TQ)\d\w*|B?F16|F32|MXFP4|NVFP4)(?: [-–] (Small|Medium|Large))?")
_DEVICE = re.compile(
    r"Device (\d+): ([^,]+), (?:compute capability|gfx)|ggml_vulkan: (\d+) = ([^|]+)\|"
    r"|GPU name:()\s+(?:MTL\d \()?(Apple [^)]+)"
)
_BENCHY_ONLY = {"t_s_total", "e2e_ttft", "ttfr", "t_s_mean"}
_RATE_COLUMNS = {"t_s", "t_s_total", "t_s_mean", "avg_ts"}
# The short names that the Markdown table has for the settings that change a result.
_SETTINGS = {
    "backends": "backend",
    "n_gpu_layers": "ngl",
    "flash_attn": "fa",
    "n_batch": "b",
    "n_ubatch": "ub",
    "type_k": "type_k",
    "type_v": "type_v",
    "n_threads": "threads",
    "n_cpu_moe": "n_cpu_moe",
    "split_mode": "sm",
    "tensor_split": "ts",
    "use_mmap": "mmap",
}


def from_json(node: Node) -> list[Run]:
    fields = node.value
    if {"avg_ts", "n_prompt", "n_gen"} <= fields.keys():
        return [_of_record(dict(fields), node.line, node.text)]
    if not isinstance(fields.get("benchmarks"), list):
        return []
    return [
        run
        for one in node.items_of("benchmarks")
        if "pp_throughput" in one.value
        for run in _of_benchy_record(one, fields.get("model"))
    ]


def _is_header(headings: Sequence[Heading]) -> bool:
    keys = {heading.key for heading in headings}
    return bool(keys & _RATE_COLUMNS and keys & {"test", "test_name", "n_gen"} and len(keys) > 2)


def from_text(content: Text) -> Iterator[Run]:
    for table in find_tables(content, Header(r"t/s|avg.ts|t_s_mean", _is_header)):
        keys = {heading.key for heading in table.cells}
        rows = rows_of(table, r"(_ts|_mean|_std|^t_s.*|ttft|split)$")
        tests = [_TEST.fullmatch(row.get("test") or row.get("test_name") or "") for row in rows]
        if "avg_ts" not in keys and not any(tests):
            continue  # This is someone's own table, with a column of that name.
        prompt = None
        for line, fields, test in zip(table.lines, rows, tests, strict=True):
            if "model_type" in keys and not fields["model_type"]:  # A row of totals has none.
                yield malformed("llama-bench", line, "It has no model_type, so it is no test.")
            elif "avg_ts" in keys:
                yield _of_record(fields, line)
            elif test and not _BENCHY_ONLY & keys:
                yield _of_markdown_row(fields, test, line, content)
            elif test:
                prompt = count(test["tokens"]) if test["phase"] == "pp" else prompt
                yield _of_benchy_row(fields, test, line, prompt)
            else:
                yield malformed("llama-bench", line, "The test is none of pp, tg or pp+tg.")
        for line, problem in table.malformed.select("source_row", "explanation").rows():
            is_log_line = not content.lines[line - 1].lstrip().startswith(("|", '"'))
            if not is_log_line:
                yield malformed("llama-bench", line, problem)


def _spread(record: Record, key: str, metric: str) -> None:
    """Take a mean and its deviation from two columns, or from a cell like `1932.32 ± 0.51`."""
    cell = str(record.take(key) or "")
    both = re.fullmatch(r"([\d.,]+)\s*[^\d\s]{1,3}\s+([\d.,]+)|([\d.,]+)±([\d.,]+)", cell)
    mean, std = filter(None, both.groups()) if both else (cell, None)
    record.figure(key, record.take(f"{key}_mean") or mean, metric, "mean")
    record.figure(key, record.take(f"{key}_std") or std, metric, "std")


def _setup(fields: Fields, model: Any, prompt: int, generated: int, devices: list[str]) -> Setup:
    quant = _QUANT.search(words(model) or "")
    settings = {short: fields.get(key, fields.get(short)) for key, short in _SETTINGS.items()}
    on_cpu = count(settings["ngl"]) is None and settings["ngl"] is not None
    on_cpu |= settings["backend"] in ("CPU", "BLAS")
    names = {re.sub(r"\s+\(.*", "", device).strip() for device in devices}
    uses_all = settings["sm"] != "none" and number(settings["ts"] or 0) == 0
    uses_all &= fields.get("devices", fields.get("dev")) in (None, "auto")
    hardware = gpu_count = None
    if on_cpu and words(fields.get("cpu_info")):
        hardware = f"CPU {fields['cpu_info']}"
    elif len(names) == 1 and not on_cpu:
        hardware = names.pop() or None
        gpu_count = len(devices) if uses_all or len(devices) == 1 else None
    settings["ts"] = None if uses_all else settings["ts"]
    stated = (
        f"{k}={int(v) if isinstance(v, bool) else v}" for k, v in settings.items() if v is not None
    )
    return Setup(
        model=words(model),
        hardware=hardware,
        gpu_count=gpu_count,
        framework="llama.cpp",
        precision="_".join(filter(None, (quant[1], (quant[2] or "")[:1]))) if quant else None,
        input_tokens=prompt,
        output_tokens=generated,
        concurrency=1,
        variant=" ".join(stated) or None,
    )


def _metric_of_test(prompt: int, generated: int) -> str:
    if prompt and generated:
        return "total_throughput"
    return "prefill_throughput" if prompt else "decode_speed"


def _of_record(fields: Fields, line: int, text: str | None = None) -> Run:
    record = Record("llama-bench", fields, line, text)
    take = record.take
    prompt, generated = (count(take(key)) or 0 for key in ("n_prompt", "n_gen"))
    if not (prompt or generated):
        record.fail("malformed_row", "It has neither n_prompt nor n_gen, so it is no test.")
    devices = re.split(r", |/(?=NVIDIA)", words(fields.get("gpu_info")) or "")
    setup = _setup(fields, take("model_type"), prompt, generated, [*filter(None, devices)])
    metric = _metric_of_test(prompt, generated)
    record.figure("avg_ts", take("avg_ts"), metric, "mean")
    record.figure("stddev_ts", take("stddev_ts"), metric, "std")
    build = count(take("build_number"))
    setup |= Setup(
        context_tokens=count(take("n_depth")),
        framework_version=f"b{build}" if build else None,
        measured_on=day(fields.get("test_time")),
    )
    return record.run(setup)


def _of_markdown_row(fields: Fields, test: re.Match[str], line: int, content: Text) -> Run:
    record = Record("llama-bench", fields, line)
    tokens = count(test["tokens"]) or 0
    lengths = (tokens, count(test["then"]) or 0) if test["phase"] == "pp" else (0, tokens)
    setup = _setup(fields, record.take("model"), *lengths, _devices_above(content, line))
    _spread(record, "t_s", _metric_of_test(*lengths))
    return record.run(setup | Setup(context_tokens=count(test["depth"])))


def _devices_above(content: Text, line: int) -> list[str]:
    """The devices that this invocation printed, which are those since the table before."""
    devices: dict[str, str] = {}
    is_past_header = False
    for above in reversed(content.lines[max(0, line - 500) : line - 1].to_list()):
        is_row = above.lstrip().startswith("|")
        if (is_past_header and is_row) or above.startswith("build:"):
            break
        is_past_header |= is_row and "t/s" in above
        if found := _DEVICE.search(above):
            index, name = (group for group in found.groups() if group is not None)
            devices.setdefault(index, name)
    return list(devices.values())


def _of_benchy_row(fields: Fields, test: re.Match[str], line: int, prompt: int | None) -> Run:
    record = Record("llama-benchy", fields, line)
    concurrency, depth = count(test["concurrency"]), count(test["depth"])
    if not concurrency and not fields.keys() & {"t_s_total", "t_s_req_mean"}:
        concurrency = 1
    if test["phase"] == "pp":
        _spread(record, "t_s_total" if "t_s_total" in fields else "t_s", "prefill_throughput")
        _spread(record, "e2e_ttft", "ttft")
    else:
        has_own = any(fields.get(key) for key in ("t_s_req", "t_s_req_mean"))
        _spread(record, "t_s_req", "decode_speed")
        whole = "decode_speed" if concurrency == 1 and not has_own else "output_throughput"
        _spread(record, "t_s_total" if "t_s_total" in fields else "t_s", whole)
    setup = Setup(
        model=words(record.take("model")),
        # Its ctx_ tests are those of loading the context itself.
        input_tokens=depth if test["load"] else prompt,
        output_tokens=0 if test["phase"] == "pp" else count(test["tokens"]),
        context_tokens=None if test["load"] else depth,
        concurrency=concurrency,
    )
    return record.run(setup)


def _of_benchy_record(node: Node, model: Any) -> Iterator[Run]:
    """An entry of the JSON is read as the two rows that the table has for it."""
    entry = node.value
    prompt, generated, depth, users = (
        count(entry.get(key)) or 0
        for key in ("prompt_size", "response_size", "context_size", "concurrency")
    )
    for phase, tokens in (("pp", prompt), ("tg", generated)):
        columns = {"t_s": f"{phase}_throughput", "t_s_req": f"{phase}_req_throughput"}
        columns |= {"e2e_ttft": "e2e_ttft"} if phase == "pp" else {}
        fields = {key: value for key, value in entry.items() if not key.endswith("throughput")}
        fields = {key: value for key, value in fields.items() if key != "e2e_ttft"} | {
            f"{column}_{stat}": at(entry, f"{key}.{stat}")
            for column, key in columns.items()
            for stat in ("mean", "std")
        }
        load = "ctx_" if entry.get("is_context_prefill_phase") else ""
        test = _TEST.fullmatch(f"{load}{phase}{tokens} @ d{depth} (c{users})")
        if test and fields["t_s_mean"] is not None:
            yield _of_benchy_row(fields | {"model": model}, test, node.line, prompt)


TOOL = Tool("llama_bench", ("avg_ts", "pp_throughput"), from_json, from_text, version=1)
