"""The summary of a round of MLPerf Inference, as JSON or as CSV."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.record import Fields, Record, count, malformed, rows_of, words
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.publishers import MLPERF
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.storage.content import Text

_JSON_NAMES = {
    "organization": "Submitter",
    "division": "Category",
    "systemname": "System",
    "system_name": "System",
    "platform": "Platform",
    "model": "UsedModel",
    "mlperfmodel": "Model",
    "mlperf_model": "Model",
    "scenario": "Scenario",
    "result": "Performance_Result",
    "units": "Performance_Units",
    "number_of_nodes": "Nodes",
    "host_processor_model_name": "Processor",
    "accelerator_model_name": "Accelerator",
    "accelerators_per_node": "a#",
    "total_accelerators": "Total Accelerators",
    "framework": "Software",
}
_REQUIRED = {"Performance_Result", "Performance_Units", "Scenario"}
_OF_A_RESULT = ("Submitter", "Category", "Platform", "UsedModel", "Model", "Scenario")
# The metric, statistic and unit. SingleStream's result is its 90th percentile.
_BY_UNIT = {
    "tokens/s": ("output_throughput", None, None),
    "samples/s": ("request_throughput", None, None),
    "queries/s": ("request_throughput", None, None),
    "latency (ms)": ("e2e_latency", "p90", "ms"),
    "latency (s)": ("e2e_latency", "p90", "s"),
}
_LANGUAGE_MODEL = re.compile(r"(?i)llama|mixtral|deepseek|gpt|qwen")
_ACCURACY = re.compile(r"-99(\.9)?$")
_ENGINES = {"vllm": "vllm", "sglang": "sglang", "trtllm": r"(?:tensorrt|trt)[- ]?llm"}


def from_json(node: Node) -> list[Run]:
    if not node.value.keys() >= _REQUIRED:
        return []
    return [_run(Record("mlperf", dict(node.value), node.line, node.text))]


def _is_header(headings: Sequence[Heading]) -> bool:
    return {_JSON_NAMES.get(heading.key) for heading in headings} >= {*_REQUIRED, "Model"}


def from_text(content: Text) -> Iterator[Run]:
    for table in find_tables(content, Header("mlperf.?model", _is_header)):
        rows = (
            {_JSON_NAMES.get(key, key): cell for key, cell in row.items()}
            for row in rows_of(table, "result|watts")
        )
        for line, row in _with_power(zip(table.lines, rows, strict=True)):
            yield _run(Record("mlperf", row, line))
        for line, problem in table.malformed.select("source_row", "explanation").rows():
            yield replace(malformed("mlperf", line, problem), publisher=MLPERF)


def _with_power(rows: Iterable[tuple[int, Fields]]) -> list[tuple[int, Fields]]:
    """The CSV gives a result's power in a row of its own, right below that of its speed."""
    results: list[tuple[int, Fields]] = []
    for line, row in rows:
        above = results[-1][1] if results else {}
        is_power = str(row["Performance_Units"]).lower() in ("watts", "millijoules", "joules")
        if is_power and all(row.get(key) == above.get(key) for key in _OF_A_RESULT):
            above["Power_Result"] = row["Performance_Result"]
            above["Power_Units"] = row["Performance_Units"]
        else:
            results.append((line, row))
    return results


def _run(record: Record) -> Run:
    fields, take = record.fields, record.take
    benchmark, used = words(take("Model")) or "", words(take("UsedModel"))
    scenario = "Interactive" if "interactive" in benchmark else str(take("Scenario"))
    _take_result(record, benchmark, scenario)
    if count(fields.get("errors")):
        record.findings.append(Problem("invalid_run", "error", "MLPerf's checker found errors."))
    if count(fields.get("inferred")):
        said = "MLPerf inferred this result from another scenario. It was not run."
        record.findings.append(Problem("invalid_run", "error", said))

    task = _ACCURACY.sub("", benchmark)
    if fields.get("Category") == "open":
        scenario += ", open division"
        if used and not slug(used).startswith(slug(task)):  # It ran another model's prompts.
            scenario += f" of {task}"
    precision = words(take("weight_data_types"))
    setup = Setup(
        model=used or benchmark or None,
        precision=precision if precision != "UNSET" and "," not in (precision or "") else None,
        concurrency=1 if scenario.startswith("SingleStream") else None,
        scenario=f"MLPerf {scenario}",
        variant=", ".join(filter(None, map(words, (take("Submitter"), take("System"))))) or None,
        settings={
            "platform": words(take("Platform")),
            "division": words(take("Category")),
            "round": words(take("version")),
        },
        power_scope="system" if record.value("power", "mean") else None,
    )
    run = record.run(setup | _devices(record) | _engine(words(fields.get("Software")) or ""))
    # A run that meets both targets of accuracy is listed under each.
    stated = run.setup.without("model", "power_scope").stated
    results = [figure.value for figure in run.figures[:1]]
    identity = (stated, _ACCURACY.sub("", setup.model or ""), *results)
    return replace(run, identity=identity, publisher=MLPERF)


def _take_result(record: Record, benchmark: str, scenario: str) -> None:
    unit = str(record.take("Performance_Units"))
    counts_tokens = unit.lower() == "tokens/s" and "whisper" not in benchmark.lower()
    if not (_LANGUAGE_MODEL.search(benchmark) or counts_tokens):
        record.fail("not_a_serving_run", f"The benchmark {benchmark} runs no language model.")
    # The summary gives a few Interactive results this unit, though LoadGen's logs show tokens.
    is_mislabelled = (unit, scenario) == ("Queries/s", "Interactive") and "llama" in benchmark
    if found := _BY_UNIT.get("tokens/s" if is_mislabelled else unit.lower()):
        record.figure(unit, record.take("Performance_Result"), *found)
    else:
        record.fail("wrong_type", f"Performance_Units is '{unit}', which is no serving metric.")
    if str(record.fields.get("Power_Units")).lower() == "watts":
        record.figure("Power_Result", record.take("Power_Result"), "power", "mean")


def _devices(record: Record) -> Setup:
    fields: Fields = record.fields
    accelerator, processor = words(record.take("Accelerator")), words(fields.get("Processor"))
    if accelerator in (None, "N/A"):
        return Setup.of({"hardware": processor and f"CPU {processor}", "gpu_count": None})
    if len(parts := re.findall(r"\(x(\d+)\)", accelerator or "")) > 1:  # It mixes devices.
        mixed = {"gpu_count": sum(map(int, parts)), "settings": {"gpus": accelerator}}
        return Setup.of({"hardware": None} | mixed)
    of_nodes = (count(fields.get("a#")) or 0) * (count(fields.get("Nodes")) or 1)
    total = count(record.take("Total Accelerators")) or count(of_nodes)
    device = (accelerator or "").removeprefix("Virtualized ")
    virtual = {"virtualised": device != accelerator or None}
    return Setup(hardware=device, gpu_count=total, settings=virtual)


def _engine(software: str) -> Setup:
    named = {
        engine: found[1]
        for engine, pattern in _ENGINES.items()
        if (found := re.search(rf"(?i)\b{pattern}\b(?:[ =-]+v?(\d+\.\d[\w.+]*))?", software))
    }
    if not named and "TensorRT" in software:  # NVIDIA's code names only the library underneath.
        return Setup(framework="trtllm")
    if len(named) != 1:
        return Setup()
    [(engine, version)] = named.items()
    return Setup(framework=engine, framework_version=version)


TOOL = Tool("mlperf_summary", ("Performance_Result",), from_json, from_text, version=2)
