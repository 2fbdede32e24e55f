"""Measuring one endpoint over its concurrencies. Each point is a file as soon as it is done."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial

from filelock import Timeout

from perflake.assets.read.tools.record import MOST_LOST
from perflake.assets.stage.setups import ignored
from perflake.assets.step import Step
from perflake.pipelines.endpoints import guidellm
from perflake.pipelines.endpoints.guidellm import Load, Point
from perflake.pipelines.endpoints.prompts import Prompts
from perflake.pipelines.endpoints.server import CHAT, COMPLETIONS, Refusal, Server
from perflake.warehouse.built_in_sources import ENDPOINTS
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.settings import Endpoint, EndpointsSource
from perflake.warehouse.storage import atomic, locks

# The first requests of a load all start at once, and must be a small part of it.
_ROUNDS, _LEAST_REQUESTS = 5, 10
_SAME_LENGTH = 0.05


def new_folder(name: str, dagster_run_id: str) -> str:
    """Below the lake's `endpoints`."""
    return f"{name}/{datetime.now(UTC):%Y%m%d-%H%M%S}{mark_of(dagster_run_id)}"


def mark_of(dagster_run_id: str) -> str:
    """How the name of a run's folder ends."""
    return f"-{dagster_run_id[:8]}"


def measure(step: Step, endpoint: Endpoint, folder: str) -> Iterator[str]:
    """Yields what is wrong with a point that was kept. What ends it early is raised."""
    guidellm.require()
    if not isinstance(step.settings.sources[ENDPOINTS], EndpointsSource):
        raise PerflakeError(f"bench needs the source name {ENDPOINTS!r}. Rename your own source.")
    server = Server(endpoint.url, endpoint.api_key_env, _key(endpoint), endpoint.timeout_s)
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.of_endpoint(step.lake, server.url))
        except Timeout:
            raise PerflakeError(f"{server.url} is being measured already.") from None
        load = _prepared(step, endpoint, server)
        # Repeats take turns, so that a disturbance does not meet all of one point's.
        points = endpoint.concurrency * endpoint.repeats
        for number, concurrency in enumerate(points, 1):
            requests = endpoint.requests or max(_LEAST_REQUESTS, _ROUNDS * concurrency)
            say = partial(_say, step, f"{concurrency} ({number} of {len(points)})")
            say(requests, 0)
            point = load.measure(concurrency, requests, partial(say, requests))
            file = step.lake.endpoints / folder / f"{number:03}-concurrency-{concurrency}.json"
            atomic.write(file, point.report.encode())
            yield from _judged(step, concurrency, point)


def _say(step: Step, point: str, requests: int, ended: int) -> None:
    step.progress.say(f"Concurrency {point}: {ended:,} of {requests:,} requests")


def _key(endpoint: Endpoint) -> str | None:
    if not (name := endpoint.api_key_env):
        return None
    # The name is not quoted, since someone may have given the key in its place.
    if not (key := os.environ.get(name, "").strip()):
        shown = f" {name}" if name.isupper() else ""
        raise PerflakeError(f"The variable{shown} that should hold the key is not set.")
    if not (key.isascii() and key.isprintable()):
        raise PerflakeError(f"The key in {name} has characters that no header can carry.")
    return key


def _prepared(step: Step, endpoint: Endpoint, server: Server) -> Load:
    """Its last request is one of full length, which warms the server up and shows that it fits."""
    step.progress.say(f"Asking {server.url} what it serves")
    model = server.model(endpoint.model)
    name, labels = model["id"], _labels(step, endpoint, server.setup(model))

    def prompts_for(path: str) -> Prompts:
        return Prompts.of_length(
            endpoint.input_tokens, lambda prompt: server.generate(path, name, prompt, 1).prompt
        )

    try:
        path, prompts = CHAT, prompts_for(CHAT)
    except Refusal as refusal:
        try:  # A base model has no chat template.
            path, prompts = COMPLETIONS, prompts_for(COMPLETIONS)
        except Refusal as other:
            raise (other if refusal.status == 404 else refusal) from None

    usage = server.generate(path, name, prompts.make(), endpoint.output_tokens)
    if usage.prompt is None:
        labels["caveats"] = (
            "The server reports no token counts, so words and chunks stand for them."
        )
        step.progress.warn(labels["caveats"])
    for what, asked, made in (
        ("prompts", endpoint.input_tokens, usage.prompt),
        ("answers", endpoint.output_tokens, usage.completion),
    ):
        if made and abs(made / asked - 1) > _SAME_LENGTH:
            step.progress.warn(f"Its {what} have {made:,} tokens, not {asked:,}. That is recorded.")
    lengths = endpoint.input_tokens, endpoint.output_tokens
    return Load(server, path, name, prompts, *lengths, usage.completion is not None, labels)


def _labels(step: Step, endpoint: Endpoint, told: Setup) -> dict[str, str]:
    """The set-up, for the report. A served name is only a route, so a supplied model wins."""
    supplied, overridden = endpoint.supplied.values(), endpoint.override.values()
    stated = dict(told.without("settings", *({"model"} & supplied.keys())).stated)
    canonical = step.settings.catalog.canonical
    for key in sorted(supplied.keys() & stated.keys() - overridden.keys()):
        both = [str(one[key]) for one in (supplied, stated)]
        if len({canonical("framework", one) if key == "framework" else one for one in both}) > 1:
            step.progress.warn(ignored(key, both[0], both[1], by="server").explanation)
    labels = {**(told.settings or {}), **supplied, **stated, **overridden}
    if lacking := [key for key in ("hardware", "gpu_count") if key not in labels]:
        flags = " ".join(f"--set {key}=..." for key in lacking)
        step.progress.warn(f"A server does not tell its {' or '.join(lacking)}. Add {flags}")
    return {key: str(value) for key, value in labels.items()}


def _judged(step: Step, concurrency: int, point: Point) -> Iterator[str]:
    if not (failed := point.errors.total()):
        return
    sent, [(cause, _)] = failed + point.completed, point.errors.most_common(1)
    words = (
        f"At concurrency {concurrency}, {failed:,} of {sent:,} requests failed, most with {cause}."
    )
    if not point.completed:
        raise PerflakeError(f"{words} No more load was sent.")
    if failed > MOST_LOST * sent:
        yield f"{words} That run is flagged, and no answer uses it."
    else:
        step.progress.warn(words)
