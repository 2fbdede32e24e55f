"""Which files each publisher has. One that is not named here has a single file at its address."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import polars as pl

from perflake.assets.fetch.addresses import without_secrets
from perflake.assets.fetch.fetched import FetchError, Refusal
from perflake.assets.fetch.raw_store import RawStore
from perflake.assets.fetch.site import Site
from perflake.assets.read.publishers.inferencex import feed
from perflake.assets.read.tools.record import at, count
from perflake.warehouse.catalog import publishers
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.settings import PublicSource
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.content import Text, open_content

_UNKNOWN_MODEL = (400,)
_AGENTIC = "agentic_traces"
_FIRST_ROUND = 4
_YEAR_OF_ROUND_0 = 2020


def fetch(source: PublicSource, raw_store: RawStore) -> None:
    publisher = publishers.ON_THE_WEB[source.publisher]
    site = Site(publisher, source, raw_store)
    try:
        _FINDERS.get(publisher, _one_file)(site, source.url.rstrip("/"))
    except FetchError as error:
        if not raw_store.fetched.files:
            raise
        reason = f"the fetch was given up part of the way. {error}"
        raw_store.fetched.refusals.append(Refusal(raw_store.request.name, "", reason))
    if not (raw_store.fetched.files or raw_store.fetched.refusals):
        raise FetchError(f"{without_secrets(source.url)} has none of its files. Has it moved?")
    if not any(refusal.name == "" for refusal in raw_store.fetched.refusals):
        _tell_of_missing(site)


def _tell_of_missing(site: Site) -> None:
    """Results stay when their file goes. Prices would go with it, so that has to be a failure."""
    fetched, only = site.raw_store.fetched, site.source.only
    held = Snapshot.newest(site.raw_store.lake)[FILES].filter(source=fetched.source)
    had = held.filter(pl.col("withdrawn_in").is_null())["name"]
    expected = {*only} or {*map(_part_of, had)}
    names = [*(file.name for file in fetched.files), *(one.name for one in fetched.refusals)]
    answered = {*map(_part_of, names)}
    for part in sorted(expected - answered):
        if site.publisher.keeps_old_files:
            fetched.notes.append(f"{fetched.source} has nothing for {part}. Earlier runs stay.")
        else:
            reason = "the site has no such list. To do without it, name the others in `only`."
            fetched.refusals.append(Refusal(fetched.source, part, reason))


def _part_of(name: str) -> str:
    return name.partition("/")[0].removesuffix(".json")


def _one_file(site: Site, url: str) -> None:
    site.keep(url, urlsplit(site.publisher.url).path.rpartition("/")[2], absent=())


def _skypilot(site: Site, url: str) -> None:
    for cloud in site.source.only or site.publisher.parts:
        site.keep(f"{url}/{quote(cloud)}/vms.csv", f"{cloud}/vms.csv")


def _mlperf(site: Site, url: str) -> None:
    """There are two rounds a year. Any may be yet to come, or have no summary."""
    newest = datetime.now(UTC).year - _YEAR_OF_ROUND_0
    rounds = (f"v{year}.{half}" for year in range(_FIRST_ROUND, newest + 1) for half in (0, 1))
    for round in site.source.only or rounds:
        for name in ("summary_results.json", "summary.csv"):
            address = f"{url}/inference_results_{quote(round)}/main/{name}"
            if site.keep(address, f"{round}/{name}") is not None:
                break


def _mlenergy(site: Site, url: str) -> None:
    tasks = site.source.only
    if not tasks and isinstance(
        kinds := at(site.index(f"{url}/index.json"), "architectures"), dict
    ):
        tasks = tuple(t for kind, its in kinds.items() if kind != "diffusion" for t in _words(its))
    for task in tasks or site.publisher.parts:
        site.keep(f"{url}/tasks/{quote(task, safe='')}.json", f"{task}.json")


def _inferencex(site: Site, url: str) -> None:
    """Each model's newest runs, and the history of each workload that those have."""
    api = f"{url.removesuffix('/api/v1')}/api"
    models = site.source.only or _models(site.index(f"{api}/openapi.json"))
    if not models:
        models = site.publisher.parts
        site.raw_store.fetched.notes.append(
            "InferenceX does not list its models, so only those that perflake knows are fetched."
        )
    histories = {}  # They come last, as the slowest to answer and so the likeliest to fail.
    for model in models:
        address = f"{api}/v1/benchmarks?{urlencode({'model': model})}"
        newest = site.keep(address, f"{model}/newest.json", _UNKNOWN_MODEL)
        for name, query in sorted(_workloads(newest).items()) if newest else ():
            address = f"{api}/v1/benchmarks/history?{urlencode({'model': model} | query)}"
            histories[f"{model}/history-{name}.json"] = address
    for name, address in histories.items():
        site.keep(address, name, absent=())


def _models(openapi: Any) -> tuple[str, ...]:
    parameters = at(openapi, "paths./api/v1/benchmarks.get.parameters")
    named = (one for one in parameters or () if at(one, "name") == "model")
    return tuple(model for one in named for model in _words(at(one, "schema.enum")))


def _workloads(newest: bytes) -> dict[str, dict[str, Any]]:
    content, found = open_content(newest), dict[str, dict[str, Any]]()
    for row in feed.rows_in(content.text if isinstance(content, Text) else ""):
        isl, osl = count(row.value.get("isl")), count(row.value.get("osl"))
        if row.value.get("benchmark_type") == _AGENTIC:
            found["agentic"] = {"benchmarkType": _AGENTIC}
        elif isl and osl:
            found[f"{isl}-{osl}"] = {"isl": isl, "osl": osl}
    return found


def _words(listed: Any) -> Iterable[str]:
    return (one for one in listed if isinstance(one, str)) if isinstance(listed, list) else ()


_FINDERS: dict[publishers.Publisher, Callable[[Site, str], None]] = {
    publishers.INFERENCEX: _inferencex,
    publishers.MLPERF: _mlperf,
    publishers.MLENERGY: _mlenergy,
    publishers.SKYPILOT: _skypilot,
}
