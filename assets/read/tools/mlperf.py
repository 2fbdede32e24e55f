"""MLPerf Inference: LoadGen's `mlperf_log_summary.txt`, and the published summary JSON."""

import re
from collections.abc import Iterator

from perflake.assets.read.reading import Run, Tool
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.record import Record, count, number, words
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.metrics import canonical_stat
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.errors import BadFile
from perflake.warehouse.storage.content import Text

_BANNER = "MLPerf Results Summary"
_LAST_LINE = re.compile(r"(?i)errors? encountered")
_MOST_LINES = 150
_RATES = {
    "Completed samples per second": "request_throughput",
    "Samples per second": "request_throughput",
    "QPS w/o loadgen overhead": "request_throughput",
    "Completed tokens per second": "output_throughput",
    "Tokens per second": "output_throughput",
    "TPS w/o loadgen overhead": "output_throughput",
}
_LATENCY = re.compile(
    r"(?i)(min|max|mean|([\d.]+) percentile) (latency|first token latency|time (?:to|per) output "
    r"token) \(ns\)"
)
_BY_UNIT = {
    "tokens/s": "output_throughput",
    "samples/s": "request_throughput",
    "queries/s": "request_throughput",
    "latency (ms)": "e2e_latency",
}


def from_text(content: Text) -> Iterator[Run]:
    if _BANNER not in content.text:
        return
    for first in content.lines.str.contains(_BANNER, literal=True).arg_true():
        block = [content.lines[first]]
        for line in content.lines[first + 1 : first + _MOST_LINES]:
            if _BANNER in line or "```" in line or _LAST_LINE.search(block[-1]):
                break
            block.append(line)
        is_open = first + len(block) == content.height and not content.text.endswith("\n")
        text = "\n".join(block).rstrip()
        may_end_in_a_figure = "(ns)" in block[-1] or "Result is" not in text
        if is_open and may_end_in_a_figure and "Test Parameters Used" not in text:
            raise BadFile("the file is truncated inside a summary. Copy it again.", content.height)
        pairs = (line.strip(" \t*>").partition(":") for line in block)
        fields = {key.strip(): value.strip() for key, _, value in pairs if value.strip()}
        if "Scenario" in fields:
            yield _of_log(Record("mlperf", fields, first + 1, text))


def _of_log(record: Record) -> Run:
    scenario = record.take("Scenario").replace(" ", "")
    record.rates(_RATES)
    # Offline sends everything at once, so its latencies are those of the whole batch.
    for found in filter(None, map(_LATENCY.fullmatch, list(record.fields))):
        stat = canonical_stat(f"p{number(found[2]) or 0:g}" if found[2] else found[1])
        if stat and scenario != "Offline":
            metric = {"l": "e2e_latency", "f": "ttft", "t": "tpot"}[found[3][0].lower()]
            record.figure(found[0], record.take(found[0]), metric, stat, "ns")
    if (result := record.fields.get("Result is")) != "VALID":
        unmet = [key.lower() for key, value in record.fields.items() if value == "NO"]
        said = f"LoadGen's result is {result or 'missing'}."
        said += "".join(f" Not so: {condition}." for condition in unmet)
        record.findings.append(Problem("invalid_run", "error", said))
    setup = Setup(
        scenario=f"MLPerf {scenario}",
        concurrency=1 if scenario == "SingleStream" else None,
        request_rate=number(record.fields.get("target_qps")) if scenario == "Server" else None,
    )
    return record.run(setup)


def from_json(node: Node) -> list[Run]:
    if not {"Performance_Result", "Performance_Units", "Scenario"} <= node.value.keys():
        return []
    record = Record("mlperf", dict(node.value), node.line, node.text)
    fields, take = record.fields, record.take
    unit = str(take("Performance_Units"))
    if metric := _BY_UNIT.get(unit.lower()):
        record.figure(unit, take("Performance_Result"), metric)
    else:
        record.fail("wrong_type", f"Performance_Units is '{unit}', which is no serving metric.")
    if str(fields.get("Power_Units")).lower() == "watts":
        record.figure("Power_Result", take("Power_Result"), "power", "mean")
    if count(fields.get("errors")):
        record.findings.append(Problem("invalid_run", "error", "MLPerf's checker found errors."))
    if count(fields.get("inferred")):
        said = "MLPerf inferred this result from another scenario. It was not run."
        record.findings.append(Problem("invalid_run", "error", said))

    model, per_node = words(take("Model")), count(fields.get("a#"))
    nodes = count(fields.get("Nodes")) or 1
    scenario = "Interactive" if "interactive" in (model or "") else take("Scenario")
    division = ", open division" if fields.get("Category") == "open" else ""
    setup = Setup(
        model=model,
        hardware=words(take("Accelerator")),
        gpu_count=count(take("Total Accelerators")) or count((per_node or 0) * nodes),
        precision=words(take("weight_data_types")),
        scenario=f"MLPerf {scenario}{division}",
        variant=", ".join(filter(None, map(words, (take("Submitter"), take("System"))))) or None,
    )
    return [record.run(setup)]


TOOL = Tool("mlperf", ("Performance_Result",), from_json, from_text, version=1)
