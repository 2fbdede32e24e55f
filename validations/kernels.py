"""Validating kernel rows: the schema first, then physics, then each row against its neighbours."""

from collections.abc import Mapping

import polars as pl

from perflake.validations import neighbours, physical, schemas
from perflake.validations.problems import gather
from perflake.validations.verdict import Verdict, with_flags
from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.roofline import with_rates


def validate(
    op: Op, rows: pl.DataFrame, noted: pl.DataFrame, devices: Mapping[str, Device]
) -> Verdict:
    """Validate the rows of any number of files at once; each is only compared with itself.

    `noted` are the findings that reading made on single rows. The verdict's rows have the
    relation's columns, then any undeclared ones, then `_shape` and `_error`.
    """
    declared = op.relation.schema
    undeclared = [name for name in rows.columns if name not in declared]
    absent = {n: pl.lit(None, dtype) for n, dtype in declared.items() if n not in rows.columns}
    rows, rejected = schemas.validate(rows, op.relation.columns)
    key = op.key_of(rows.schema)
    rows = rows.with_columns(**absent)
    if op.cost:
        rows = with_rates(rows, op.cost, devices)

    physics = gather(physical.zero_latency(rows, op), physical.beyond_peaks(rows, op, devices))
    errors, _ = with_flags(rows, physics.filter(severity="error"), "dataset_id")
    is_error = errors["flags"].list.len() > 0
    nearby, shapes = neighbours.check(rows, op, key, is_error)

    rows, findings = with_flags(rows, gather(noted, physics, nearby), "dataset_id")
    rows = rows.select(*declared, *undeclared, _shape=shapes, _error=is_error)
    return Verdict(rows, rejected, findings)
