"""`sources/<name>` and `staged/<name>`: the fetch and stage steps of each source.

A source's fault fails its checks, and not its step: Dagster would then run nothing below it, and
one bad source would keep the good ones out. The last of the run's steps fails in its place.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

import dagster as dg

from perflake.assets.defs import checks, run, specs
from perflake.assets.defs.checks import Standing
from perflake.assets.defs.events import Event, checked, materialized
from perflake.assets.fetch import listing
from perflake.assets.fetch.given import Given
from perflake.assets.fetch.request import AD_HOC, Request, resolve
from perflake.assets.fetch.step import fetch
from perflake.assets.stage import step as staging
from perflake.assets.step import Step
from perflake.validations import failing_checks
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.settings import Settings
from perflake.warehouse.storage.staging import Key

_MOST_LISTED = 100


def assets(settings: Settings) -> Iterator[dg.AssetsDefinition | dg.AssetSpec]:
    yield from (one for its in specs.measurers(settings).values() for one in its)
    for owner in specs.owners(settings):
        is_enabled = owner == AD_HOC or settings.sources[owner].enabled
        # Without a step of its own, it is left out of "Materialize all".
        yield _source(owner, settings) if is_enabled else specs.source(owner, settings)
        yield _staged(owner, settings)


def _fetch_op(owner: str) -> str:
    return run.FETCH_OP if owner == AD_HOC else f"fetch_{owner.replace('-', '_')}"


def _source(owner: str, settings: Settings) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=_fetch_op(owner),
        specs=[specs.source(owner, settings)],
        check_specs=checks.of_source(owner),
        config_schema=run.FetchConfig.to_fields_dict() if owner == AD_HOC else None,
        required_resource_keys=run.RESOURCES,
        can_subset=True,
    )
    def source(context: dg.AssetExecutionContext) -> Iterator[Event]:
        step = run.step_of(context)
        if not context.selected_asset_keys:
            yield from checked(context, Standing(step).of_source(owner))
            return
        requests = run.requests(context, step) if owner == AD_HOC else [_request(step, owner)]
        goes_on = run.includes(context, specs.RELEASE)
        yield from _fetched(context, step, requests, {owner} if goes_on or not requests else set())
        if not goes_on:
            fail_if_anything_is_left_out(step, {owner, *(request.owner for request in requests)})

    return source


def _staged(owner: str, settings: Settings) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name="staged_files" if owner == AD_HOC else f"stage_{owner.replace('-', '_')}",
        specs=[specs.staged(owner, settings)],
        check_specs=checks.of_staged(owner),
        required_resource_keys=run.RESOURCES,
        can_subset=True,
    )
    def staged(context: dg.AssetExecutionContext) -> Iterator[Event]:
        step = run.step_of(context)
        if not context.selected_asset_keys:
            standing = Standing(step)
            yield from checked(context, standing.of_files(owner) + standing.of_expectations(owner))
            return
        goes_on = run.includes(context, specs.RELEASE)
        if not goes_on:
            yield from _fetched(context, step, _to_retry(context, step, [owner]))
        keys = run.keys_of(context, step, owner)
        yield from _staged_keys(context, step, keys, {owner})
        if not goes_on:
            # Only a release can pass an expectation, so until then a failure stays.
            failing = (one for one in Standing(step).of_expectations(owner) if not one.passed)
            yield from checked(context, failing)
            fail_if_anything_is_left_out(step, {owner, *(key.owner for key in keys)})

    return staged


def _request(step: Step, owner: str) -> Request:
    return resolve(owner, step.lake, step.settings, Given())


def _in_order(owners: Iterable[str], needed: Collection[str]) -> list[str]:
    """The `needed` come last, since the next step may start as soon as they are reported."""
    return [*sorted({*owners} - {*needed}), *needed]


def _fetched(
    context: dg.AssetExecutionContext,
    step: Step,
    requests: Sequence[Request],
    needed: Collection[str] = (),
) -> Iterator[Event]:
    """A source that fails is not materialised, unless later steps of the run have `needed` it."""
    listings = fetch(step, requests, scheduled="dagster/schedule_name" in context.run.tags)
    fetched, standing = {key.owner for key in listings}, Standing(step)
    for owner in _in_order((request.owner for request in requests), needed):
        if owner in fetched or owner in needed:
            sources = [
                s for key, one in listings.items() if key.owner == owner for s in one.sources
            ]
            files = [file for source in sources for file in source.files]
            metadata = {
                "files_fetched": len(files),
                "megabytes": round(sum(file.size_bytes for file in files) / 1e6, 1),
                "revision": ", ".join(filter(None, (source.revision for source in sources))),
            }
            version = listing.data_version(step.lake, owner)
            yield materialized(context, specs.source(owner, step.settings), version, metadata)
        yield from checked(context, standing.of_source(owner))


def _staged_keys(
    context: dg.AssetExecutionContext, step: Step, keys: Sequence[Key], needed: Collection[str] = ()
) -> Iterator[Event]:
    for key in keys:
        staging.stage(step, key)
    standing = Standing(step)
    for owner in _in_order((key.owner for key in keys), needed):
        records = (staging.STAGED.load(step.lake, key) for key in keys if key.owner == owner)
        staged = [one for one in records if one]
        files = [one.rows(step.lake)[FILES] for one in staged]
        skipped = [f"{r.label}: {r.reason}" for one in staged for r in one.refusals if r.skipped]
        metadata = {
            "files_read": sum(frame.height for frame in files),
            "rows_read": sum(int(frame["rows_in"].sum()) for frame in files),
            "files_unchanged": sum(one.unchanged for one in staged),
            "skipped": dg.MetadataValue.json(skipped[:_MOST_LISTED]),
        }
        version = staging.data_version(step.lake, owner)
        yield materialized(context, specs.staged(owner, step.settings), version, metadata)
        yield from checked(context, standing.of_files(owner))


def retried(context: dg.AssetExecutionContext, step: Step) -> Iterator[Event]:
    """Fetch and stage again what failed in the run that this one re-executes."""
    owners = run.staged_owners(context, step) or specs.owners(step.settings)
    if requests := _to_retry(context, step, owners):
        yield from _fetched(context, step, requests)
        yield from _staged_keys(context, step, list(listing.by_key(requests)))


def _to_retry(
    context: dg.AssetExecutionContext, step: Step, owners: Sequence[str]
) -> list[Request]:
    """Re-executing from failure leaves the fetch out, but a file may have been mended since."""
    if (parent := context.run.parent_run_id) is None:
        return []
    owner_of = listing.owners(step.lake, step.settings)
    failures = (*failing_checks.of_run(step.lake, parent), *failing_checks.standing(step.lake))
    failed = {owner_of(one.source) for one in failures if one.blocking}
    executed = context.run.step_keys_to_execute
    requests: list[Request] = []
    for owner in owners:
        has_a_step = run.includes(context, specs.source_key(owner))
        if has_a_step and (executed is None or _fetch_op(owner) in executed):
            continue
        if owner == AD_HOC:
            named = run.requests(context, step)
            requests += (r for r in named if r.owner in failed or (failed and not r.configured))
        elif owner in failed and step.settings.sources[owner].enabled:
            requests.append(_request(step, owner))
    return requests


def fail_if_anything_is_left_out(step: Step, owners: Collection[str] = ()) -> None:
    """Fail for this run's failed fetches, refused files and rejections, or for some owners'."""
    owner_of = listing.owners(step.lake, step.settings)
    words = [
        failed.in_words(run.HOW_TO_FORCE)
        for failed in failing_checks.of_run(step.lake, step.dagster_run_id or "")
        if not owners or owner_of(failed.source) in owners
    ]
    if words:
        raise dg.Failure("\n".join(words), allow_retries=False)
