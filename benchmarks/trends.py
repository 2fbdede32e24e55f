"""How well and how fast steps are found in nightly results, beside Apache Otava.

python benchmarks/trends.py

The series are made up. Otava is installed into an environment of its own, since it pins NumPy. The
exit status is 1 if a target is missed.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from harness import PERFLAKE, Result, report, run, seconds
from numpy.typing import NDArray
from workloads import results

from perflake.warehouse import ids
from perflake.warehouse.analysis.trends import changes, series
from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.catalog.relations.trends import ACKNOWLEDGEMENTS, CANDIDATES, SERIES
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.manifests import BEFORE_FIRST
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake

OTAVA = "apache-otava==0.8.0"
NIGHTS, EACH, FIRST_NIGHT = 40, 1000, date(2026, 1, 1)
FIGURES = [
    *((metric, stat) for metric in ("tpot", "ttft") for stat in ("median", "mean", "p99")),
    ("itl", "median"),
    ("e2e_latency", "median"),
    ("output_throughput", None),
    ("request_throughput", None),
]
WORSE = np.array([-1 if "throughput" in metric else 1 for metric, _ in FIGURES])
IS_TTFT = np.array([metric == "ttft" for metric, _ in FIGURES])

Found = list[set[tuple[int, int]]]
"""For each series, the figure and the night of each change."""


@dataclass(frozen=True)
class Nights:
    values: NDArray[np.float64]
    """By series, figure and night."""
    starts: NDArray[np.int64]

    @classmethod
    def made_up(
        cls, seed: int, step: float = 0, noise: float | None = None, start: int | None = None,
        count: int = EACH, figures: int = 1,
    ) -> "Nights":  # fmt: skip
        """Each figure has noise and spikes of its own. The step is in the first few `figures`."""
        random, shape = np.random.default_rng(seed), (count, len(FIGURES), NIGHTS)
        logs = random.normal(0, noise or random.uniform(0.01, 0.02, (count, 1, 1)), shape)
        logs += np.log1p(random.exponential(0.15, shape)) * IS_TTFT[:, None]
        logs += np.log1p(random.uniform(0.1, 0.5, shape)) * (random.random(shape) < 0.03)
        starts = np.full(count, start) if start else random.integers(5, NIGHTS - 4, count)
        logs[:, :figures] += np.log1p(step) * (np.arange(NIGHTS) >= starts[:, None, None])
        return cls(100 * np.exp(logs * WORSE[:, None]), starts)

    def missed(self, found: Found) -> float:
        """The percentage whose step is not found within a night of its start."""
        return 100 * np.mean([
            its.isdisjoint((0, start + off) for off in (-1, 0, 1))
            for its, start in zip(found, self.starts, strict=True)
        ])  # fmt: skip


def alarmed(found: Found) -> float:
    return 100 * np.mean([bool(its) for its in found])


def contents_of(values: NDArray[np.float64]) -> Contents:
    """The tables that an ingest of these nights would make, with no version to hint at a step."""
    count, figures, nights = values.shape
    names = pl.Series([ids.digest(run) for run in range(count * nights)])
    runs = pl.DataFrame({"run_id": names, "fingerprint": names}).with_columns(
        series_id=(pl.int_range(pl.len()) // nights).cast(pl.String),
        measured_on=pl.lit(FIRST_NIGHT) + pl.duration(days=pl.int_range(pl.len()) % nights),
        file_id=pl.lit("f"),
    )
    metrics = pl.concat(
        runs.select("run_id", "file_id", metric=pl.lit(metric), stat=pl.lit(stat, pl.String))
        .with_columns(value=values[:, figure].ravel())
        for figure, (metric, stat) in enumerate(FIGURES[:figures])
    )  # fmt: skip
    files = FILES.frame([{"file_id": "f"}])
    return Contents({FILES.name: files}).replace(RUNS, runs).replace(RUN_METRICS, metrics)


def followed(contents: Contents) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """What a release does: its series, candidates and changes."""
    its, candidates = series.follow(Snapshot.of_candidate(Lake.locate(), BEFORE_FIRST, contents))
    return its, candidates, changes.settled(its, candidates, ACKNOWLEDGEMENTS.frame())


def by_series(rows: pl.DataFrame, count: int) -> Found:
    found: Found = [set() for _ in range(count)]
    for number, metric, stat, day in rows["series_id", "metric", "stat", "changed_on"].rows():
        found[int(number)].add((FIGURES.index((metric, stat)), (day - FIRST_NIGHT).days))
    return found


def alone(values: NDArray[np.float64]) -> Found:
    """As if each series were the only one of its lake, which gives the most false alarms."""
    return by_series(followed(contents_of(values))[1], len(values))


def by_otava(python: Path, values: NDArray[np.float64]) -> Found:
    lines = "\n".join(json.dumps(dict(enumerate(one.tolist()))) for one in values)
    command = [python, Path(__file__).with_name("trends_peer.py")]
    answers = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    return [
        {(int(figure), night) for figure, nights in json.loads(line).items() for night in nights}
        for line in answers.stdout.splitlines()
    ]


def accuracy(otava: Path) -> list[Result]:
    stepped = {
        "steps of 5%": Nights.made_up(1, 0.05),
        "steps of 7%": Nights.made_up(2, 0.07),
        "steps of 10%": Nights.made_up(3, 0.10),
        "steps of 5% in the widest noise, 2%": Nights.made_up(4, 0.05, noise=0.02),
        "steps of 10% on their third night": Nights.made_up(5, 0.10, start=NIGHTS - 3),
    }
    steady = Nights.made_up(6).values
    everything = np.concatenate([steady, *(one.values for one in stepped.values())])
    in_lake = by_series(followed(contents_of(everything))[2], len(everything))

    ours, theirs = alarmed(in_lake[:EACH]), alarmed(by_otava(otava, steady))
    rows = [("steady series that alarm, %", f"Otava {theirs:.1f}", ours, min(2, theirs))]
    rows.append(("the same, each alone in its lake", "", alarmed(alone(steady)), 2))
    for number, (what, nights) in enumerate(stepped.items(), 1):
        ours = nights.missed(in_lake[number * EACH : (number + 1) * EACH])
        theirs = nights.missed(by_otava(otava, nights.values[:, :1]))
        rows.append((f"{what} that are missed, %", f"Otava {theirs:.1f}", ours, min(5, theirs)))

    nightly = [followed(contents_of(steady[:, :, :night]))[1:] for night in range(6, NIGHTS + 1)]
    ever = [pl.concat(one)["series_id"].n_unique() / EACH for one in zip(*nightly, strict=True)]
    print(f"Steady series that alarm on any night: {ever[1]:.1%}, or {ever[0]:.1%} each alone.\n")
    return rows


def speed(folder: Path) -> list[Result]:
    results(folder / "small.csv", 10)
    lakes = (folder / f"lake {number}" for number in range(3))
    small = seconds(lambda: run(PERFLAKE, "ingest", folder / "small.csv", "--lake", next(lakes)), 3)

    parts = (Nights.made_up(7, 0.1, count=1000, figures=10), Nights.made_up(8, count=9000))
    contents = contents_of(np.concatenate([one.values for one in parts]))
    whole = seconds(lambda: followed(contents), 3)
    # The same lake, as it was before the last night of its last series.
    its, candidates, _ = followed(contents.replace(RUNS, contents[RUNS][:-1]))
    known = contents.replace(SERIES, its).replace(CANDIDATES, candidates)
    one = seconds(lambda: followed(known), 3)
    return [
        ("10,000 series / a small ingest", f"{whole:.2f} / {small:.2f} s", whole / small, 1),
        ("a new night of one / all 10,000", f"{one:.2f} / {whole:.2f} s", one / whole, 0.2),
    ]


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "venv", folder / "otava")
        run(folder / "otava/bin/pip", "install", OTAVA)
        return report([*accuracy(folder / "otava/bin/python"), *speed(folder)])


if __name__ == "__main__":
    sys.exit(main())
