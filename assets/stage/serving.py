"""Serving runs and claims: canonical names, identifiers, and the rows of their tables."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from perflake.assets.read.reading import Claim, Figure, Run
from perflake.assets.stage.names import Names, device_and_count, is_stated
from perflake.warehouse import ids
from perflake.warehouse.catalog import comparability, models
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FINDINGS, QUARANTINE
from perflake.warehouse.catalog.setup import Setup

VERSION = 1
"""Raise it when the same runs or claims give other rows."""

_FAILED = pl.Schema({**QUARANTINE.schema, "run_id": pl.String()})

Row = dict[str, object]


@dataclass
class Harmoniser:
    """It makes the rows of one file's runs and claims.

    Retractions and review decisions refer to the identifiers, so what goes into those is fixed.
    """

    source: str
    name: str
    supplied: Setup
    names: Names
    _seen: Counter[str] = field(default_factory=Counter)

    def runs(self, runs: Sequence[Run]) -> dict[str, pl.DataFrame]:
        """Rows by table. Findings and failures carry a run_id, since runs may share a line."""
        rows: dict[str, list[Row]] = defaultdict(list)
        for run in runs:
            place: Row = {"run_id": self._run_id(run), "source_row": run.source_row}
            if run.failure:
                rows[QUARANTINE.name].append(place | vars(run.failure) | {"raw_row": run.text})
                continue
            rows[RUNS.name].append(place | self._run_row(run))
            rows[RUN_METRICS.name] += (place | _figure_row(figure) for figure in run.figures)
            rows[FINDINGS.name] += (place | vars(finding) for finding in run.findings)
        frames = {
            table.name: table.frame(rows[table.name]) for table in (RUNS, RUN_METRICS, FINDINGS)
        }
        return frames | {QUARANTINE.name: pl.from_dicts(rows[QUARANTINE.name], schema=_FAILED)}

    def claims(self, claims: Sequence[Claim]) -> pl.DataFrame:
        return CLAIMS.frame(map(self._claim_row, claims))

    def _numbered(self, *content: object) -> tuple[str, int]:
        """Identical rows of one file are separate, and are told apart by their occurrence."""
        key = ids.digest(*content)
        self._seen[key] += 1
        return key, self._seen[key]

    def _run_id(self, run: Run) -> str:
        """It derives from what was reported, so that a new alias does not undo a retraction."""
        reported = _given(run.setup.stated, tool=run.tool, claim_id=run.claim_id)
        occurrence = self._numbered("reported", reported, _values(run))
        return ids.run_id(self.source, self.name, *occurrence)

    @cached_property
    def _canonical_supplied(self) -> Setup:
        return canonical_setup(self.supplied, self.names)

    def _run_row(self, run: Run) -> Row:
        own = canonical_setup(run.setup, self.names)
        # What the user supplies is about the user's own machines.
        is_filled = own.deployment != "hosted" and self.supplied.stated
        setup = self._canonical_supplied | own if is_filled else own
        family = self.names.canonical("model", setup.model, report=False)
        identity = _given(setup.stated, caveats=None, model_family=family, tool=run.tool)
        lines = run.text.count("\n") if run.text else 0
        return {
            **identity,
            **comparability.describe(identity, {figure.metric.name for figure in run.figures}),
            "caveats": list(setup.caveats or ()),
            "weights_read_gb": models.weights_read_gb(family, setup.precision),
            "reported_hardware": run.setup.hardware,
            "reported_framework": run.setup.framework,
            "reported_precision": run.setup.precision,
            "supplied": sorted(setup.stated.keys() - own.stated.keys()),
            "extra": json.dumps(dict(run.extra), ensure_ascii=False, sort_keys=True),
            "fingerprint": ids.digest(*self._numbered("canonical", identity, _values(run))),
            "claim_id": run.claim_id,
            "last_row": run.source_row + lines if lines else None,
        }

    def _claim_row(self, claim: Claim) -> Row:
        # The place is left out, so that a decision survives an edit elsewhere in the file.
        occurrence = self._numbered("claim", claim.quote.split(), claim.figure.reported_value)
        row = vars(claim) | _figure_row(claim.figure)
        row["setup"] = json.dumps(claim.setup.stated, default=str, sort_keys=True)
        return row | {
            "claim_id": ids.claim_id(self.source, self.name, *occurrence),
            "status": "proposed",
            "proposal": json.dumps({key: row[key] for key in ("metric", "stat", "value", "setup")}),
        }


def canonical_setup(written: Setup, names: Names) -> Setup:
    """Give names their canonical spelling, and drop words such as `unspecified`."""
    stated = {k: v for k, v in written.stated.items() if not isinstance(v, str) or is_stated(v)}
    device, count = device_and_count(written.hardware or "")
    return Setup.of(
        _given(
            stated,
            hardware=names.canonical("hardware", device),
            gpu_count=stated.get("gpu_count", count),
            framework=names.canonical("framework", written.framework),
            precision=names.canonical("dtype", written.precision),
        )
    )


def _figure_row(figure: Figure) -> Row:
    return vars(figure) | {"metric": figure.metric.name, "unit": figure.metric.unit}


def _values(run: Run) -> list[tuple[str, str, float]]:
    return sorted((figure.metric.name, figure.stat or "", figure.value) for figure in run.figures)


def _given(values: Row, **changes: object) -> Row:
    """The values with these changes, and without those that are then None."""
    return {key: value for key, value in (values | changes).items() if value is not None}
