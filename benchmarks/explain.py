"""Fits the engine constants to the corpus's dense models on H100 and H200, and gives the errors.

python benchmarks/explain.py [WHEEL]

It fits each kernel table that it needs first, which takes a few minutes.
"""

import sys
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np
from harness import PERFLAKE, Result, main, run
from scipy.optimize import least_squares

from perflake.warehouse.models.serving.batching import ENGINE, Engine, under_load
from perflake.warehouse.models.serving.breakdown import Breakdown
from perflake.warehouse.models.serving.predictions import breakdowns
from perflake.warehouse.snapshot import Snapshot

Case = tuple[str, Breakdown, tuple[float, float]]
"""The model's family, its breakdown, and the measured TTFT and TPOT."""

# TTFT depends on the benchmark's client as much as on the engine, so it counts for less.
WEIGHTS = (0.4, 1)


def ratios(cases: Sequence[Case], engine: Engine) -> np.ndarray:
    def predicted(one: Breakdown) -> list[float]:
        its, kernels = one.deployment, (one.kernels_ms("prefill"), one.kernels_ms("decode"))
        load = (its.concurrency, its.output_tokens, one.pricer.target.framework)
        added = under_load(kernels[0], *load, engine)
        return [ms + sum(lines.values()) for ms, lines in zip(kernels, added, strict=True)]

    return np.array([np.divide(predicted(one), measured) for _, one, measured in cases])


def fitted(cases: Sequence[Case]) -> Engine:
    def misfit(constants: np.ndarray) -> np.ndarray:
        return (np.log(ratios(cases, Engine(*constants))) * WEIGHTS).ravel()

    start = np.array([0.5, 0.005, 20, 1, 0.1])
    return Engine(
        *least_squares(
            misfit, start, bounds=(0, np.inf), loss="cauchy", f_scale=0.05, x_scale=start
        ).x
    )


def errors(found: np.ndarray) -> np.ndarray:
    return 100 * np.median(np.abs(found - 1), axis=0)


def report(snapshot: Snapshot) -> list[Result]:
    query = """
        select run_id, ttft_mean_ms, tpot_mean_ms from serving.results where tool = 'aiconfigurator'
    """
    measured = {run_id: (ttft, tpot) for run_id, ttft, tpot in snapshot.frame(query).rows()}
    dense, others = [], []
    for its_run, one in breakdowns(snapshot):
        if its_run["run_id"] in measured:
            is_fitted = not one.deployment.model.experts and its_run["hardware"][:4] in (
                "h100",
                "h200",
            )
            (dense if is_fitted else others).append(
                (its_run["model_family"], one, measured[its_run["run_id"]])
            )
    print("fitted:", np.round(astuple(fitted(dense)), 3), "in use:", astuple(ENGINE))

    def show(what: str, found: np.ndarray) -> None:
        print(f"| {what} | {len(found):,} | {errors(found)[1]:.1f} | {errors(found)[0]:.1f} |")

    print("| runs | count | TPOT | TTFT |")
    left_out = []
    for model in sorted({case[0] for case in dense}):
        engine = fitted([case for case in dense if case[0] != model])
        left_out.append(ratios([case for case in dense if case[0] == model], engine))
        show(f"{model}, left out of the fit", left_out[-1])
    for model in sorted({case[0] for case in others}):
        show(f"{model}, in no fit", ratios([case for case in others if case[0] == model], ENGINE))
    return [
        (f"median {name} error in %, {how}", f"{len(dense)} runs", error, target)
        for how, found in (
            ("constants in use", ratios(dense, ENGINE)),
            ("each model left out", np.vstack(left_out)),
        )
        for name, error, target in zip(("TTFT", "TPOT"), errors(found), (25, 8), strict=True)
    ]


def measure(wheel: Path, folder: Path) -> list[Result]:
    run(PERFLAKE, "ingest", wheel, "--lake", folder / "lake")
    return report(Snapshot.open(folder / "lake"))


if __name__ == "__main__":
    sys.exit(main(measure))
