"""The estimator's accuracy, its speed beside aiconfigurator's, and sparse sweeps, replayed.

python benchmarks/estimator.py [WHEEL]

It installs the peer into a scratch environment. The exit status is 1 if a target is missed.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import PERFLAKE, Result, main, run, seconds

from perflake.warehouse.models.kernels import sparse
from perflake.warehouse.models.kernels.estimator import Estimator
from perflake.warehouse.models.kernels.model import Model
from perflake.warehouse.snapshot import Snapshot

REFERENCE = {"gemm": "h200_sxm/vllm/0.12.0", "context_attention": "h100_sxm/sglang/0.5.6.post2"}
LARGE = ("gemm", "h200_sxm/vllm/0.24.0")
OTHERS = (
    LARGE,
    ("gemm", "b200_sxm/trtllm"),
    ("context_attention", "l40s/vllm"),
    ("generation_attention", "gb200/sglang"),
    ("moe", "h100_sxm/trtllm"),
    ("nccl", "h200_sxm/nccl"),
)
PLANES = [768, 2560, 5120, 10240]
# What is hidden, and the most mean error in percent.
SPLITS = {
    "gemm": {
        "20% at random": (pl.col("draw") < 0.2, 2.3),
        "7 values of m": (pl.col("m").is_in([8, 48, 96, 192, 384, 768, 2048]), 2.9),
        "4 values of n and k": (pl.col("n").is_in(PLANES) | pl.col("k").is_in(PLANES), 2.35),
        "m above 2,048": (pl.col("m") > 2048, 6.0),
        "95% at random": (pl.col("draw") >= 0.05, 4.4),
    },
    "context_attention": {
        "20% at random": (pl.col("draw") < 0.2, 1.5),
        "6 lengths": (pl.col("isl").is_in([64, 512, 1536, 3072, 6144, 12288]), 2.6),
        "3 batch sizes": (pl.col("batch_size").is_in([2, 8, 32]), 1.9),
        "lengths above 4,096": (pl.col("isl") > 4096, 5.0),
        "95% at random": (pl.col("draw") >= 0.05, 2.8),
    },
}


def scores(estimator: Estimator, known: pl.DataFrame) -> tuple[float, float, float]:
    """Mean and median error on the other shapes, and the share inside the interval, in percent."""
    recipe = estimator.recipe
    hidden = estimator.timings.join(known, on=recipe.columns, how="anti").join(
        known, on=recipe.groups, how="semi"
    )
    found = Model.fit(recipe, known.sort(recipe.columns)).predict(hidden)
    errors = 100 * (found["latency_ms"] / hidden["latency_ms"] - 1).abs().to_numpy()
    inside = hidden["latency_ms"].is_between(found["low_ms"], found["high_ms"]).to_numpy()
    return errors.mean(), float(np.median(errors)), 100 * inside.mean()


def accuracy(estimators: dict[str, Estimator]) -> Iterator[Result]:
    random = np.random.default_rng(0)
    for op, estimator in estimators.items():
        timings = estimator.timings.sort("source_row").with_columns(
            draw=random.random(estimator.timings.height)
        )
        for name, (hidden, target) in SPLITS[op].items():
            mean, median, inside = scores(estimator, timings.filter(~hidden))
            yield (
                f"{op}, hiding {name}: mean error in %",
                f"median {median:.2f}, coverage {inside:.1f}",
                mean,
                target,
            )


def sparse_sweeps(estimators: dict[str, Estimator]) -> Iterator[Result]:
    print("| op | shapes | median error of plan, random | mean error | share of the grid's time |")
    for op, estimator in estimators.items():
        timings = estimator.timings
        order = sparse.in_order(estimator.recipe, timings, timings.height // 10)
        for percent in (0.5, 1, 2, 5, 10):
            count = int(timings.height * percent / 100)
            choices = (order.head(count), timings.sample(count, seed=0))
            (mean, median, _), (by_chance, median_by_chance, _) = (
                scores(estimator, one) for one in choices
            )
            cost = ", ".join(
                f"{one['latency_ms'].sum() / timings['latency_ms'].sum():.1%}" for one in choices
            )
            print(
                f"| {op} | {count} ({percent}%) | {median:.2f}, {median_by_chance:.2f} | "
                f"{mean:.2f}, {by_chance:.2f} | {cost} |"
            )
            if percent == 5:
                yield f"{op}, a sparse plan of 5%: median error in %", "", median, 3


def speed(estimator: Estimator, wheel: Path, folder: Path) -> Result:
    sizes = np.exp(
        np.random.default_rng(0).uniform(np.log([1, 64, 64]), np.log(16384), (10_000, 3))
    ).astype(int)
    shapes = pl.DataFrame(sizes, ["m", "n", "k"]).with_columns(gemm_dtype=pl.lit("bf16"))
    run(sys.executable, "-m", "venv", folder / "peer")
    run(folder / "peer/bin/pip", "install", "--only-binary=:all:", wheel)
    command = [folder / "peer/bin/python", Path(__file__).with_name("peer.py")]
    theirs = float(subprocess.check_output(command, input=json.dumps(sizes.tolist()), text=True))
    estimator.estimate(shapes)
    ours = seconds(lambda: estimator.estimate(shapes), 5)
    return (
        "time per shape / aiconfigurator 0.12",
        f"{100 * ours:.0f} / {100 * theirs:.0f} µs",
        ours / theirs,
        3,
    )


def measure(wheel: Path, folder: Path) -> list[Result]:
    ingest, _ = run(PERFLAKE, "ingest", wheel, "--lake", folder / "lake")
    run(PERFLAKE, "ingest", "--lake", folder / "lake")
    snapshot = Snapshot.open(folder / "lake")
    shape = ("gemm_dtype=bf16", "m=100", "n=1000", "k=1000")
    fit, memory = run(
        PERFLAKE, "estimate", LARGE[0], "--on", LARGE[1], *shape, "--lake", snapshot.folder
    )

    print("| table, hiding 20% | shapes | mean error | median error | coverage |")
    for op, target in OTHERS:
        other = Estimator.of(snapshot, op, target)
        figures = scores(other, other.timings.sample(fraction=0.8, seed=0))
        print(
            f"| {op} {other.target} | {other.timings.height:,} |", *(f"{x:.1f} |" for x in figures)
        )
    reference = {op: Estimator.of(snapshot, op, target) for op, target in REFERENCE.items()}
    return [
        *accuracy(reference),
        *sparse_sweeps(reference),
        speed(Estimator.of(snapshot, *LARGE), wheel, folder),
        ("fitting 107,000 shapes / first ingest", f"{fit:.1f} / {ingest:.1f} s", fit / ingest, 1),
        ("fitting them, peak memory in GiB", "", memory, 2),
    ]


if __name__ == "__main__":
    sys.exit(main(measure))
