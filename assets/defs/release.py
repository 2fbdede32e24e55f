"""`release`, and below it a node for each table and mart. One step serves any selection of them."""

from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from perflake.assets.defs import checks, relations, run, sources, specs
from perflake.assets.defs.checks import Standing
from perflake.assets.defs.events import Event, checked, materialized, shown_otherwise
from perflake.assets.release.step import release
from perflake.assets.stage.step import STAGED
from perflake.assets.step import Step
from perflake.warehouse.settings import Settings
from perflake.warehouse.snapshot import Snapshot


class ReleaseConfig(dg.Config):
    force: bool = Field(
        default=False, description="Publish despite a sudden loss of rows or a jump in latencies."
    )


def asset(settings: Settings) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=run.RELEASE_OP,
        specs=[specs.release(settings), *relations.SPECS.values()],
        check_specs=[c for n in checks.CHECKED_TABLES for c in checks.of_table(relations.key(n))],
        required_resource_keys=run.RESOURCES,
        can_subset=True,
    )
    def published(context: dg.AssetExecutionContext, config: ReleaseConfig) -> Iterator[Event]:
        step = run.step_of(context)
        if specs.RELEASE in context.selected_asset_keys:
            yield from sources.retried(context, step)
            yield from _release(context, step, config.force)
        yield from _tables(context, step)
        # Only now, so that good sources are published, and no table is shown as failed.
        sources.fail_if_anything_is_left_out(step)

    return published


def _release(context: dg.AssetExecutionContext, step: Step, force: bool) -> Iterator[Event]:
    owners = run.staged_owners(context, step)
    named = [key for owner in owners for key in run.keys_of(context, step, owner)]
    release(step, named if owners else None, force)

    newest, standing = Snapshot.newest(step.lake).release, Standing(step)
    metadata = {"release": newest.number, "message": newest.message}
    yield materialized(context, specs.release(step.settings), str(newest.number), metadata)
    everyone = specs.owners(step.settings)
    # A release that runs alone has judged whatever was waiting, of any source.
    judged = {*(owners or (o for o in everyone if STAGED.of_owner(step.lake, o)))}
    judged |= {key.owner for key in named}
    for owner in everyone:
        files, expectations = standing.of_files(owner), standing.of_expectations(owner)
        # A retraction or a restore is no Dagster run, and may have changed any source's checks.
        if owner in judged:
            yield from checked(context, shown_otherwise(context.instance, files) + expectations)
        else:
            yield from checked(context, shown_otherwise(context.instance, files + expectations))


def _tables(context: dg.AssetExecutionContext, step: Step) -> Iterator[Event]:
    snapshot, standing = Snapshot.newest(step.lake), Standing(step)
    selected_checks = context.selected_asset_check_keys
    for name, spec in relations.SPECS.items():
        if spec.key in context.selected_asset_keys:
            yield materialized(context, spec, *relations.state(snapshot, name))
        if name in checks.CHECKED_TABLES:
            results = standing.of_table(spec.key)
            yield from (r for r in results if (spec.key, r.check_name) in selected_checks)
