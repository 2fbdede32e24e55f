"""The collector's results: one JSON object per line, for each attempt at a shape."""

import json
from collections import defaultdict
from datetime import datetime
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from perflake.assets.read.reading import DAY, Format, KernelRows, Reading
from perflake.validations.problems import gather, note
from perflake.warehouse.catalog.ops import OPS, SWEEPABLE
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations.sweeps import EVIDENCE, MEASUREMENTS, UNMEASURED
from perflake.warehouse.labels import LABEL
from perflake.warehouse.settings import problems
from perflake.warehouse.storage.content import Content, Text

# Like nvbench, we call a GPU throttled below this share of its highest clock. A power cap alone
# is not a finding, because that is how a GPU runs any large GEMM.
_THROTTLED_BELOW = 0.75

# As NVIDIA's tables name them.
_OP_NAMES = {"context_mla": "mla_context", "generation_mla": "mla_generation"}

Row = dict[str, Any]


class _Environment(BaseModel):
    model_config = ConfigDict(extra="allow")

    device: str
    framework: str
    framework_version: str
    timing_method: str


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow")

    perflake_sweep: Literal[1]
    op: str
    shape: dict[str, Annotated[int, Field(lt=2**62, gt=-(2**62))] | str | None]
    status: Literal["measured", "skipped", "failed"]
    at: datetime
    environment: _Environment
    samples_ms: list[float] = []
    throttle_reasons: list[str] | None = None
    causes: list[Row] = []


def read(content: Content, path: str) -> Reading | None:
    if not isinstance(content, Text) or '"perflake_sweep":' not in content.text[:10_000]:
        return None
    lines = [(number, line) for number, line in enumerate(content.lines, 1) if line.strip()]
    rows: dict[Relation, list[Row]] = defaultdict(list)
    rejected, findings = [], []
    for number, line in lines:
        try:
            found = _rows_of(_Record.model_validate_json(line), number)
        except ValueError as error:
            words = problems(error) if isinstance(error, ValidationError) else str(error)
            rejected.append(
                note("malformed_row", "error", words.removeprefix(": "), source_row=number)
            )
            continue
        for relation, row in found:
            rows[relation].append(row)
            if relation is MEASUREMENTS and (slowed := _throttling(row)):
                findings.append(note("throttled", "warning", slowed, source_row=number))

    return Reading(
        len(lines),
        kernels=[
            _kernel_rows(op, rows[OPS[op].relation]) for op in SWEEPABLE if rows[OPS[op].relation]
        ],
        records={
            table.name: table.frame(rows[table]) for table in (MEASUREMENTS, UNMEASURED, EVIDENCE)
        },
        rejected=gather(*rejected),
        findings=gather(*findings),
    )


def _rows_of(record: _Record, number: int) -> list[tuple[Relation, Row]]:
    if record.op not in SWEEPABLE:
        raise ValueError(f"The collector does not measure {record.op!r}.")
    op, environment = OPS[record.op], record.environment.model_dump()
    row = (
        environment
        | record.model_dump()
        | {
            "source_row": number,
            "shape": json.dumps(record.shape),
            "environment": json.dumps(environment),
            "samples_ms": json.dumps(record.samples_ms),
            "throttle_reasons": None
            if record.throttle_reasons is None
            else ", ".join(record.throttle_reasons),
        }
    )
    found: list[tuple[Relation, Row]] = [(UNMEASURED, row)]
    if record.status == "measured":
        labels = {"hardware": record.environment.device, "op_name": _OP_NAMES.get(op.name, op.name)}
        kernel = row | labels | record.shape
        found = [
            (op.relation, kernel),
            (MEASUREMENTS, row),
            *((EVIDENCE, c | row) for c in record.causes),
        ]
    for relation, its_row in found:
        _require_types(relation, its_row)
    return found


def _require_types(relation: Relation, row: Row) -> None:
    allowed: dict[str, type | tuple[type, ...]] = {
        "VARCHAR": str,
        "BIGINT": int,
        "DOUBLE": (int, float),
    }
    for column in relation.columns:
        value = row.get(column.name)
        if value is not None and not isinstance(value, allowed.get(column.type, object)):
            raise ValueError(f"{column.name} is {value!r}, which is no {column.type}.")


def _kernel_rows(name: str, rows: list[Row]) -> KernelRows:
    op = OPS[name]
    labels = ("hardware", "framework", "framework_version", "op_name", "kernel_source")
    frame = op.relation.frame(rows).select(*labels, *op.key, "latency_ms", "source_row")
    frame = frame.with_columns(pl.Series("timing_method", [row["timing_method"] for row in rows]))
    frame = frame.with_columns(pl.Series(DAY, [row["at"].date() for row in rows]))
    return KernelRows(op, frame.cast({pl.String: LABEL}))


def _throttling(row: Row) -> str | None:
    clock, highest, reasons = (
        row.get("sm_clock_mhz"),
        row.get("max_sm_clock_mhz"),
        row["throttle_reasons"],
    )
    is_slow = clock and highest and clock < _THROTTLED_BELOW * highest
    if not is_slow and reasons in (None, "", "power_cap"):
        return None
    why = reasons or "no reason given"
    return f"The GPU ran at {clock} of {highest} MHz ({why}), so this may be slow."


FORMAT = Format("sweep", "a sweep's results", read, "kernels", version=2)
