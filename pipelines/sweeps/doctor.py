"""Checking a runner from end to end, and saying what to mend."""

from typing import Any

from perflake.pipelines.sweeps import runners
from perflake.pipelines.sweeps.spec import Spec
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.settings import Settings


def examine(settings: Settings, spec: Spec) -> list[dict[str, Any]]:
    """A row for each check, up to the first that fails."""
    runner, catalog = settings.runner(spec.runner), settings.catalog
    request = {"doctor": spec.device, "slurm": runners.slurm_settings(runner, spec.device)}
    try:
        [found] = runners.messages(runner, request)
    except PerflakeError as error:
        return [_row("connection", False, str(error))]
    rows = [
        _row(
            "connection", True, f"Python {found['python']} runs the collector in {runner.workdir}."
        )
    ]
    if "problem" in found:
        return [*rows, _row(spec.device, False, found["problem"])]

    names = sorted({device["name"] for device in found["devices"]})
    summary = f"{len(found['devices'])} x {', '.join(names)} on {found['host']}."
    rows += [_row("torch", True, found["torch"]), _row(spec.device, True, summary)]
    hardware = [catalog.canonical("hardware", name) for name in names]
    if runner.hardware and spec.device == runner.device:
        is_right = hardware == [catalog.canonical("hardware", runner.hardware)]
        words = (
            "It is as configured." if is_right else f"Set the runner's hardware to {hardware[0]}."
        )
    else:
        is_right, words = True, f"Results will be labelled {', '.join(map(str, hardware))}."
    return [*rows, _row("hardware", is_right, words)]


def _row(check: str, ok: bool, detail: str) -> dict[str, Any]:
    return {"check": check, "ok": ok, "detail": detail}
