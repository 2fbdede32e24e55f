"""The Dagster assets. Each hands one stage of `Ingestion` its input and describes its output."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from perflake.assets import specs
from perflake.assets.fetch.fetched import Fetched
from perflake.assets.gate import Decision
from perflake.assets.ingestion import Ingestion
from perflake.assets.intake import Intake
from perflake.validations.releases.expectations import EXPECTATIONS
from perflake.warehouse.catalog.relations.tables import FILES, FINDINGS
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.settings import Settings, Supplied

GROUP = "pipeline"
Run = dg.ResourceParam[Ingestion]


class FetchConfig(dg.Config):
    sources: list[str] = Field(
        default=["bundled"],
        description="Configured names, paths, URLs, or requirements like aiconfigurator==0.7.0.",
    )
    supplied: dict[str, str] = Field(
        default={}, description="Context for files that leave it out, such as hardware: h100_sxm."
    )


class CandidateConfig(dg.Config):
    force: bool = Field(
        default=False, description="Publish despite a sudden loss of rows or a jump in latencies."
    )


def fetched_files_asset(settings: Settings) -> dg.AssetsDefinition:
    @dg.asset(group_name=GROUP, kinds={"python"}, deps=map(specs.source_key, settings.sources))
    def fetched_files(
        context: dg.AssetExecutionContext, config: FetchConfig, ingestion: Run
    ) -> dg.Output[list[Fetched]]:
        """1. Fetch each source, and keep its files unchanged under their SHA-256."""
        fetched = ingestion.fetch(config.sources, Supplied.of(config.supplied))
        for name, one in ingestion.report.fetched:
            if one.error:
                context.log.error(f"Could not fetch {name}: {one.error}")
            elif name in settings.sources:  # which is what its freshness check looks at
                about: dict[str, Any] = {"files": len(one.files), "revision": one.revision}
                context.log_event(dg.AssetMaterialization(specs.source_key(name), metadata=about))
        files = [file for one in fetched for file in one.files]
        megabytes = round(sum(file.size_bytes for file in files) / 1e6, 1)
        return dg.Output(fetched, metadata={"files": len(files), "megabytes": megabytes})

    return fetched_files


@dg.asset(group_name=GROUP, kinds={"polars"})
def parsed_rows(
    context: dg.AssetExecutionContext, fetched_files: list[Fetched], ingestion: Run
) -> dg.Output[Intake]:
    """2. Recognise each new or changed file by its content, and read it into typed rows."""
    intake = ingestion.read(fetched_files)
    skipped = [f"{r.label}: {r.reason}" for r in intake.refusals if r.skipped]
    for refusal in intake.refusals:
        if not refusal.skipped:
            context.log.error(f"Refused {refusal.label}: {refusal.reason}")
    metadata = {
        specs.ROW_COUNT: sum(file["rows_in"] for file in intake.files),
        "files_read": len(intake.files),
        "files_unchanged": len(intake.unchanged),
        "files_refused": len(intake.refusals) - len(skipped),
        "skipped": dg.MetadataValue.json(skipped[:100]),
    }
    return dg.Output(intake, metadata=metadata)


@dg.asset(group_name=GROUP, kinds={"pandera"})
def validated_rows(parsed_rows: Intake, ingestion: Run) -> dg.Output[Contents]:
    """3. Quarantine invalid rows; flag those that beat the hardware or their neighbours."""
    arrived = ingestion.validate(parsed_rows)
    metadata: dict[str, Any] = {
        specs.ROW_COUNT: arrived[FILES]["rows_loaded"].sum(),
        "rows_quarantined": arrived[FILES]["rows_quarantined"].sum(),
        "findings": dict(arrived[FINDINGS]["check"].value_counts(sort=True).rows()),
    }
    return dg.Output(arrived, metadata=metadata)


@dg.asset(
    group_name=GROUP,
    kinds={"greatexpectations"},
    check_specs=[
        dg.AssetCheckSpec(
            e.name, asset="candidate_release", description=e.description, blocking=e.blocking
        )
        for e in EXPECTATIONS
    ],
)
def candidate_release(
    config: CandidateConfig, validated_rows: Contents, ingestion: Run
) -> Iterator[dg.Output[Decision] | dg.AssetCheckResult]:
    """4. Merge with the last release, and check the whole. A blocking failure publishes nothing."""
    decision = ingestion.check(validated_rows, config.force)
    changed = decision.candidate.changed if decision.candidate else []
    yield dg.Output(
        decision, metadata={"changed": changed, "held_back": sorted(decision.held_back)}
    )
    for result in decision.results:
        # When only some sources are held back, the others go on to be published.
        stops_the_run = result.blocks and decision.candidate is None
        yield dg.AssetCheckResult(
            check_name=result.expectation.name,
            passed=result.success,
            severity=dg.AssetCheckSeverity.ERROR if stops_the_run else dg.AssetCheckSeverity.WARN,
            description=result.explanation,
            metadata={"checked": result.checked, "unexpected": len(result.unexpected)},
        )
    for expectation in () if decision.results else EXPECTATIONS:
        words = "Nothing changed, so there was no candidate to check."
        yield dg.AssetCheckResult(check_name=expectation.name, passed=True, description=words)


@dg.multi_asset(
    specs=specs.published(), ins={"decision": dg.AssetIn("candidate_release")}, name="publish"
)
def publish(decision: Decision, ingestion: Run) -> Iterator[dg.MaterializeResult[None]]:
    """5. Commit the Delta tables, number the release, and swap in the new warehouse.duckdb."""
    release = ingestion.publish(decision)
    if release and decision.candidate:
        yield from specs.materialised(ingestion.lake, release, decision.candidate.changed)
    # Only now, so that one bad source or file does not keep the good ones out.
    if failures := ingestion.report.failures():
        raise dg.Failure("\n".join(failures), allow_retries=False)
