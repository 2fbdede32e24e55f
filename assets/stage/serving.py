"""Serving runs and claims: canonical names, identifiers, and the rows of their tables."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.read.reading import Claim, Figure, Run
from perflake.assets.stage.layers import SUPPLIED, Layers, generates
from perflake.assets.stage.names import Names
from perflake.assets.stage.setups import Merged
from perflake.validations.problems import Problem
from perflake.warehouse import ids
from perflake.warehouse.catalog import comparability, models
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FINDINGS, QUARANTINE
from perflake.warehouse.catalog.setup import Setup

VERSION = 4
"""Raise it when the same runs or claims give other rows."""

# The fields that a run's id derives from. Lakes store the ids, so a new field is never added here.
_NAMING = frozenset(
    """model hardware gpu_count framework framework_version precision speculation tensor_parallel
    disaggregated input_tokens output_tokens context_tokens concurrency request_rate requests
    scenario warmth prompt_cache deployment variant caveats measured_on""".split()  # noqa: SIM905
)
_MOST_TOLD = 10
_FAILED = pl.Schema({**QUARANTINE.schema, "run_id": pl.String()})

Row = dict[str, object]


@dataclass
class Harmoniser:
    """It makes the rows of one file's runs and claims.

    Retractions and review decisions refer to the identifiers, so what goes into those is fixed.
    """

    file: RawFile
    names: Names
    _seen: Counter[str] = field(default_factory=Counter)
    _setups: dict[object, Merged] = field(default_factory=dict)

    def runs(self, runs: Sequence[Run]) -> dict[str, pl.DataFrame]:
        """Rows by table. Findings and failures carry a run_id, since runs may share a line."""
        rows: dict[str, list[Row]] = defaultdict(list)
        architectures = {run.setup.model for run in runs if run.names_architecture}
        layers = Layers(self.file, self.names, len(architectures))
        conflicts: Counter[Problem] = Counter()
        for run in runs:
            place: Row = {"run_id": self._run_id(run), "source_row": run.source_row}
            if run.failure:
                kept = {"raw_row": run.text, "setup": self._of_failed(run, layers)}
                rows[QUARANTINE.name].append(place | vars(run.failure) | kept)
                continue
            merged = self._merged(run, layers)
            conflicts.update(merged.conflicts)
            rows[RUNS.name].append(place | self._run_row(run, merged))
            rows[RUN_METRICS.name] += (place | _figure_row(figure) for figure in run.figures)
            rows[FINDINGS.name] += (place | vars(finding) for finding in run.findings)
        # One heading or README may contradict a thousand rows, and that is still one finding.
        rows[FINDINGS.name] += (vars(problem) for problem, _ in conflicts.most_common(_MOST_TOLD))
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
        setup = run.setup if run.tool else run.heading | run.setup
        naming = {name: value for name, value in setup.stated.items() if name in _NAMING}
        reported = _given(naming, tool=run.tool, claim_id=run.claim_id)
        occurrence = self._numbered("reported", reported, _values(run))
        return ids.run_id(self.file.source, self.file.name, *occurrence)

    def _merged(self, run: Run, layers: Layers) -> Merged:
        key = (run.setup, run.command, run.heading, run.names_architecture, generates(run))
        if key not in self._setups:
            self._setups[key] = Merged.of(layers.of(run), self.names, run.names_architecture)
            layers.report_unknown(self._setups[key].setup)
        return self._setups[key]

    def _of_failed(self, run: Run, layers: Layers) -> str | None:
        if not (run.failure and run.failure.check == "failed_run"):
            return None
        merged = self._merged(run, layers)
        family = self.names.canonical("model", merged.named, report=False)
        row = _given(merged.setup.stated, model_family=family, tool=run.tool)
        has_lengths = row.get("input_tokens") and row.get("output_tokens")
        row = _given(row, workload=comparability.workload(row) if has_lengths else None)
        return json.dumps(row, default=str, sort_keys=True)

    def _run_row(self, run: Run, merged: Merged) -> Row:
        setup, family = merged.setup, self.names.canonical("model", merged.named, report=False)
        row = _given(setup.stated, caveats=None, model_family=family, tool=run.tool)
        # An exact copy is one in all that was stated, whatever follows from that.
        identity = {k: v for k, v in row.items() if k not in ("failed_requests", *merged.derived)}
        row |= comparability.describe(row, {figure.metric.name for figure in run.figures})
        lines = run.text.count("\n") if run.text else 0
        written = _as_written(run)
        return {
            **row,
            **comparability.identifiers(row),
            "setup_from": dict(sorted(merged.origins.items())),
            "model_size_b": models.parse(family).size_b if family else None,
            "caveats": list(setup.caveats or ()),
            "weights_read_gb": models.weights_read_gb(family, setup.precision),
            "reported_hardware": written.hardware,
            "reported_framework": written.framework,
            "reported_precision": written.precision,
            "supplied": sorted(name for name, by in merged.origins.items() if by == SUPPLIED),
            "extra": json.dumps(dict(run.extra), ensure_ascii=False, sort_keys=True),
            "fingerprint": self._fingerprint(run, identity),
            "claim_id": run.claim_id,
            "last_row": run.source_row + lines if lines else None,
            "other_rows": sorted({*run.other_rows} - {run.source_row}) or None,
        }

    def _fingerprint(self, run: Run, stated: Row) -> str:
        if run.identity is None:
            return ids.digest(*self._numbered("canonical", stated, _values(run)))
        return ids.digest(run.tool, run.identity, self.file.supplied, self.file.overridden or {})

    def _claim_row(self, claim: Claim) -> Row:
        # The place is left out, so that a decision survives an edit elsewhere in the file.
        occurrence = self._numbered("claim", claim.quote.split(), claim.figure.reported_value)
        row = vars(claim) | _figure_row(claim.figure)
        row["setup"] = json.dumps(claim.setup.stated, default=str, sort_keys=True)
        return row | {
            "claim_id": ids.claim_id(self.file.source, self.file.name, *occurrence),
            "status": "proposed",
            "proposal": json.dumps({key: row[key] for key in ("metric", "stat", "value", "setup")}),
        }


def _as_written(run: Run) -> Setup:
    return run.heading | run.command | run.setup


def _figure_row(figure: Figure) -> Row:
    return vars(figure) | {"metric": figure.metric.name, "unit": figure.metric.unit}


def _values(run: Run) -> list[tuple[str, str, float]]:
    return sorted((figure.metric.name, figure.stat or "", figure.value) for figure in run.figures)


def _given(values: Mapping[str, object], **changes: object) -> Row:
    """The values with these changes, and without those that are then None."""
    return {key: value for key, value in {**values, **changes}.items() if value is not None}
