"""The runs that lost their requests. They have no figures, and a gate must still hear of them."""

import json
from datetime import date
from typing import Any

import polars as pl

from perflake.warehouse.analysis import figures, pairing
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import QUARANTINE
from perflake.warehouse.snapshot import Snapshot

Row = dict[str, Any]

# A run without a completed request may not know its lengths.
_UNKNOWN = ("workload", "input_tokens", "output_tokens", "metric_definition", "requests")


def runs(snapshot: Snapshot) -> pl.DataFrame:
    """As `figures.runs` has them: those that are flagged for it, and those in quarantine."""
    flagged = figures.runs(snapshot).filter(
        pl.col("left_out").is_not_null(), pl.col("flags").list.contains("failed_requests")
    )
    quarantined = snapshot[QUARANTINE].drop_nulls("setup").select("file_id", "setup").rows()
    dead = RUNS.frame(_parsed(setup) | {"file_id": file_id} for file_id, setup in quarantined)
    return pl.concat(
        [flagged, figures.with_sources(snapshot, dead.lazy())], how="diagonal"
    ).collect()


def _parsed(setup: str) -> Row:
    run: Row = json.loads(setup)
    return run | {"measured_on": run.get("measured_on") and date.fromisoformat(run["measured_on"])}


class Failures:
    """Failed runs, found by a good run that differs from them in no more than some fields."""

    def __init__(self, failed: pl.DataFrame, differing: set[str]) -> None:
        self._free = pairing.freed(differing) | {*_UNKNOWN}
        self._alike: dict[pairing.Key, list[Row]] = {}
        for run in failed.iter_rows(named=True):
            self._alike.setdefault(pairing.key_of(run, self._free), []).append(run)

    def like(self, run: Row) -> list[Row]:
        alike = self._alike.get(pairing.key_of(run, self._free), []) if self._alike else []
        return [one for one in alike if one["workload"] in (None, run["workload"])]
