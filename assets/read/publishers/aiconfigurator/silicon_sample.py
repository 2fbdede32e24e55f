"""aiconfigurator's `silicon_sample.csv`: measured serving runs, laid out as inputs to its model.

It joins several exports, most of them InferenceX's, and so has many runs more than once.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from perflake.assets.read.publishers.aiconfigurator.silicon_sizes import layout
from perflake.assets.read.publishers.inferencex.lengths import drawn_up_to
from perflake.assets.read.reading import Format, Reading, Run
from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading
from perflake.assets.read.tools.record import Record, count, day, runs_of
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.publishers import NVIDIA
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.storage.content import Content

_FIGURES = {"silicon_ttft_ms": "ttft", "silicon_tpot_ms": "tpot"}
_FROM_INFERENCEX = re.compile(r"^db-dump/|\bwip=|-gap-analysis\.csv")
_MAY_SPECULATE = "It may have used multi-token prediction, which the file does not record."
_NAMING = ("model", "hardware", "framework", "precision", "concurrency", "input_tokens")


def _is_header(headings: Sequence[Heading]) -> bool:
    return {*_FIGURES, "model_path", "system"} <= {heading.key for heading in headings}


def read(content: Content, path: str) -> Reading | None:
    if not (tables := find_tables(content, Header("silicon_ttft_ms", _is_header))):
        return None
    runs = [run for table in tables for run in runs_of("aiconfigurator", table, "_ms$", _run)]
    return Reading(sum(table.rows_in for table in tables), runs=runs, publisher=NVIDIA)


def _run(record: Record) -> Run:
    fields, take = record.fields, record.take
    origin = take("silicon_data_source") or ""
    notes = dict(re.findall(r"(\w+)=([^;]*)", origin))
    # A source file's folders may be someone's home, which has no place in an export.
    fields["silicon_data_source"] = re.sub(r"(?<=source_file=)[^;]*[/\\]", "", origin) or None
    for name, metric in _FIGURES.items():
        record.figure(name, take(name), metric, "mean")
    if not (model := take("model_path")):
        record.fail("missing_value", "model_path is missing.")

    is_inferencex = bool(_FROM_INFERENCEX.search(origin))
    concurrency, version = count(notes.get("silicon_concurrency")), take("backend_version")
    spread = layout(fields, concurrency, is_inferencex)
    if spread.gpu_count is None:
        said = "Its parallel sizes are incomplete or disagree, so its GPU count is left unknown."
        record.findings.append(Problem("unknown_gpu_count", "info", said))
    # Upstream files R1's runs under V3, whose architecture it has.
    is_r1 = is_inferencex and (fields.get("id") or "").startswith("dsr1_")
    is_dynamos = re.search(rf"ai-dynamo/[\w-]+:{re.escape(version or '')}(?![\w.])", origin)
    setup = Setup(
        model="deepseek-ai/DeepSeek-R1" if is_r1 else model,
        hardware=take("system"),
        framework=take("backend"),
        framework_version=None if is_dynamos else version,
        precision=take("precision"),
        concurrency=concurrency,
        caveats=(_MAY_SPECULATE,) if is_inferencex else None,
        measured_on=day(notes.get("measured")),
    )
    isl, osl = count(take("isl")), count(take("osl"))
    lengths = drawn_up_to(isl, osl) if is_inferencex else Setup(input_tokens=isl, output_tokens=osl)
    run = record.run(setup | lengths | spread)
    # The exports differ in the last digit of a float, and one of them has only two decimals.
    figures = [round(figure.value, 2) for figure in run.figures]
    return replace(run, identity=(*run.setup.only(*_NAMING).stated.values(), osl, *figures))


FORMAT = Format("silicon_sample", "aiconfigurator's measured serving runs", read, "runs", version=3)
