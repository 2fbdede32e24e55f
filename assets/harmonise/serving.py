"""Serving runs: canonical names, identifiers, and the rows of serving.runs and serving.metrics."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from perflake.assets.formats.reading import Run
from perflake.assets.harmonise.names import Names, device_and_count, is_stated
from perflake.warehouse import ids
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.tables import RUN_METRICS, RUNS


def harmonise(
    runs: Sequence[Run], source: str, name: str, supplied: Mapping[str, Any], names: Names
) -> tuple[pl.DataFrame, pl.DataFrame]:
    seen: Counter[str] = Counter()

    def numbered(*content: Any) -> tuple[str, int]:
        """Identical rows of one file are separate runs, told apart by their occurrence."""
        key = ids.digest(*content)
        seen[key] += 1
        return key, seen[key]

    run_rows: list[dict[str, Any]] = []
    metric_rows: list[dict[str, Any]] = []
    for run in runs:
        reported = {key: value for key, value in run.setup.items() if value not in (None, [])}
        setup = canonical_setup(reported, supplied, names)
        values = sorted((f.metric, f.stat or "", f.value) for f in run.figures)
        place = {
            # From what was reported, so that a new alias does not undo a retraction.
            "run_id": ids.run_id(source, name, *numbered("reported", reported, values)),
            "source_row": run.source_row,
        }
        identity = {key: value for key, value in setup.items() if key != "caveats"}
        run_rows.append(
            place
            | {"caveats": [], **setup}
            | {
                f"reported_{key}": reported.get(key)
                for key in ("hardware", "framework", "precision")
            }
            | {
                "extra": json.dumps(dict(run.extra), ensure_ascii=False, sort_keys=True),
                "fingerprint": ids.digest(*numbered("canonical", identity, values)),
            }
        )
        metric_rows += (place | vars(f) | {"unit": METRICS[f.metric].unit} for f in run.figures)
    return RUNS.frame(run_rows), RUN_METRICS.frame(metric_rows)


def canonical_setup(
    reported: Mapping[str, Any], supplied: Mapping[str, Any], names: Names
) -> dict[str, Any]:
    stated = {k: v for k, v in reported.items() if not isinstance(v, str) or is_stated(v)}
    fillers = {key: value for key, value in supplied.items() if key in RUNS.schema}
    if stated.get("deployment") == "hosted":  # the user's context is of the user's own machines
        fillers = {}
    setup = _with_count(fillers) | _with_count(stated)
    setup["hardware"] = names.canonical("hardware", setup.get("hardware"))
    setup["framework"] = names.canonical("framework", setup.get("framework"))
    setup["precision"] = names.canonical("dtype", setup.get("precision"))
    return {key: value for key, value in setup.items() if value is not None}


def _with_count(setup: dict[str, Any]) -> dict[str, Any]:
    if "hardware" not in setup:
        return setup
    device, count = device_and_count(setup["hardware"])
    return ({} if count is None else {"gpu_count": count}) | setup | {"hardware": device}
