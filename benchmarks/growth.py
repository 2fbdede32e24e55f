"""What one small change costs as a lake grows, and what a bucket adds to a query.

python benchmarks/growth.py

The runs are made up. The exit status is 1 if a target is missed.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from pathlib import Path

from harness import PERFLAKE, Result, report, run
from workloads import ingest, moto, results

from perflake.warehouse.storage.lake import Lake

ROUNDS = 5
RUNS_PER_FILE = 1000
LIBRARIES = "import dagster, duckdb, great_expectations, obstore, pandera.polars, polars, typer"
QUERY = "select hardware, count(*), avg(concurrency) from serving.runs group by all"

Cost = tuple[float, float]


def alternating(commands: Mapping[str, Callable[[], Cost]], rounds: int) -> dict[str, Cost]:
    """Each one's median seconds and GiB. They take turns, so that all meet the same noise."""
    costs = [{name: command() for name, command in commands.items()} for _ in range(rounds + 1)]
    return {
        name: tuple(map(statistics.median, zip(*(one[name] for one in costs[1:]), strict=True)))
        for name in commands
    }


def make_lakes(folder: Path) -> list[str]:
    def add(lake: str, files: range, runs: int) -> None:
        for number in files:
            results(folder / f"{lake} from {files.start}" / f"{number}.csv", runs)
        run(PERFLAKE, "ingest", folder / f"{lake} from {files.start}", "--lake", folder / lake)

    add("small", range(1), 10)
    add("50,000 runs", range(50), RUNS_PER_FILE)
    for start in range(0, 500, 100):
        add("500,000 runs", range(start, start + 100), RUNS_PER_FILE)
    lake = Lake.create(folder / "1,000 releases")
    for number in range(1000):
        ingest(lake, results(folder / "nights" / f"{number}.csv", 10))
    return ["50,000 runs", "500,000 runs", "1,000 releases"]


def measure(folder: Path, large: list[str]) -> list[Result]:
    numbers = count()

    def one_more(lake: str) -> Cost:
        file = results(folder / f"new-{next(numbers)}.csv", 10)
        return run(PERFLAKE, "ingest", file, "--lake", folder / lake)

    def ratio(what: str, ours: float, base: float, unit: str, target: float) -> Result:
        return what, f"{ours:.2f} / {base:.2f} {unit}", ours / base, target

    commands = {lake: partial(one_more, lake) for lake in ("small", *large)}
    costs = alternating(
        commands | {"imports": partial(run, sys.executable, "-c", LIBRARIES)}, ROUNDS
    )
    (small_s, small_gib), (imports_s, _) = costs["small"], costs["imports"]
    found = [ratio("one small file / importing the libraries", small_s, imports_s, "s", 1.3)]
    for lake in large:
        what, (seconds, gib) = f"one small file into {lake} / into a small lake", costs[lake]
        found += [ratio(what, seconds, small_s, "s", 1.3)]
        found += [ratio("the same, in peak memory", gib, small_gib, "GiB", 1.3)]

    os.environ["PERFLAKE_CACHE"] = str(folder / "cache")
    with moto() as bucket:
        run(PERFLAKE, "copy", folder / large[0], bucket)
        lakes = {"folder": folder / large[0], "bucket": bucket}
        queries = {k: partial(run, PERFLAKE, "sql", QUERY, "--lake", v) for k, v in lakes.items()}
        asked = alternating(queries, 11)
    what = "`perflake sql` on a bucket, with a warm cache / on a folder"
    return [*found, ratio(what, asked["bucket"][0], asked["folder"][0], "s", 1.5)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(report(measure(Path(name), make_lakes(Path(name)))))
