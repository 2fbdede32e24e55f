"""Serving runs and claims: canonical names, identifiers, and the rows of their tables."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from perflake.assets.read.reading import Claim, Run
from perflake.assets.stage.names import Names, device_and_count, is_stated
from perflake.warehouse import ids
from perflake.warehouse.catalog import comparability, models
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FINDINGS, QUARANTINE

Row = dict[str, Any]

_FAILED = pl.Schema({**QUARANTINE.schema, "run_id": pl.String()})


@dataclass
class Harmoniser:
    """For the runs and claims of one file."""

    source: str
    name: str
    supplied: Mapping[str, Any]
    names: Names
    _seen: Counter[str] = field(default_factory=Counter)

    def _numbered(self, *content: Any) -> tuple[str, int]:
        """Identical rows of one file are separate, and told apart by their occurrence."""
        key = ids.digest(*content)
        self._seen[key] += 1
        return key, self._seen[key]

    def runs(self, runs: Sequence[Run]) -> dict[str, pl.DataFrame]:
        """Rows by table. Findings and failures carry a run_id, since runs may share a line."""
        rows: dict[str, list[Row]] = defaultdict(list)
        for run in runs:
            reported = {key: value for key, value in run.setup.items() if value not in (None, [])}
            values = sorted((f.metric, f.stat or "", f.value) for f in run.figures)
            # From what was reported, so that a new alias does not undo a retraction.
            occurrence = self._numbered("reported", reported, values)
            place = {
                "run_id": ids.run_id(self.source, self.name, *occurrence),
                "source_row": run.source_row,
            }
            if run.failure:
                rows[QUARANTINE.name].append(place | vars(run.failure) | {"raw_row": run.text})
                continue
            rows[RUNS.name].append(place | self._described(run, reported, values))
            rows[RUN_METRICS.name] += (
                place | vars(figure) | {"unit": METRICS[figure.metric].unit}
                for figure in run.figures
            )
            rows[FINDINGS.name] += (place | vars(finding) for finding in run.findings)
        frames = {
            table.name: table.frame(rows[table.name]) for table in (RUNS, RUN_METRICS, FINDINGS)
        }
        return frames | {QUARANTINE.name: pl.from_dicts(rows[QUARANTINE.name], schema=_FAILED)}

    def _described(self, run: Run, reported: Row, values: Any) -> Row:
        stated = canonical_setup(reported, self.names)
        # The user's context is of the user's own machines.
        fillers = {} if stated.get("deployment") == "hosted" else self.supplied
        fillers = {key: value for key, value in fillers.items() if key in RUNS.schema}
        setup = canonical_setup(fillers, self.names) | stated
        identity = {
            key: value for key, value in setup.items() if key not in ("caveats", "claim_id")
        }
        family = setup.get("model_family")
        lines = run.text.count("\n") if run.text else 0
        return {
            "caveats": [],
            "weights_read_gb": models.weights_read_gb(family, setup.get("precision")),
            **setup,
            **comparability.describe(setup, {figure.metric for figure in run.figures}),
            **{f"reported_{k}": reported.get(k) for k in ("hardware", "framework", "precision")},
            "supplied": sorted(setup.keys() - stated.keys() - {"model_family"}),
            "extra": json.dumps(dict(run.extra), ensure_ascii=False, sort_keys=True),
            "fingerprint": ids.digest(*self._numbered("canonical", identity, values)),
            "last_row": run.source_row + lines if lines else None,
        }

    def claims(self, claims: Sequence[Claim]) -> pl.DataFrame:
        def row(claim: Claim) -> Row:
            figure = claim.figure
            # Without its place, so that a decision survives an edit elsewhere in the file.
            occurrence = self._numbered("claim", claim.quote.split(), figure.reported_value)
            proposal = {"metric": figure.metric, "stat": figure.stat, "value": figure.value}
            proposal["setup"] = json.dumps(dict(claim.setup), default=str, sort_keys=True)
            return (
                vars(claim)
                | proposal
                | {
                    "claim_id": ids.claim_id(self.source, self.name, *occurrence),
                    "status": "proposed",
                    "unit": METRICS[figure.metric].unit,
                    "reported_value": figure.reported_value,
                    "proposal": json.dumps(proposal),
                }
            )

        return CLAIMS.frame(map(row, claims))


def canonical_setup(written: Mapping[str, Any], names: Names) -> Row:
    setup = {k: v for k, v in written.items() if not isinstance(v, str) or is_stated(v)}
    if "hardware" in setup:
        device, count = device_and_count(setup["hardware"])
        setup = {"gpu_count": count} | setup | {"hardware": names.canonical("hardware", device)}
    setup["framework"] = names.canonical("framework", setup.get("framework"))
    setup["precision"] = names.canonical("dtype", setup.get("precision"))
    setup["model_family"] = names.canonical("model", setup.get("model"), report=False)
    return {key: value for key, value in setup.items() if value is not None}
