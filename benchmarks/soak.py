"""Writers that are killed at random moments, beside a reader. No read may be torn, no release lost.

python benchmarks/soak.py [KILLS]

Half of the kills are on a folder and half on a bucket, where two machines take turns to write and
a third reads. The exit status is 1 if anything went wrong.
"""

import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing.connection import Connection
from pathlib import Path

from workloads import ingest, moto, write

import perflake
from perflake.assets.release.publish import publish
from perflake.assets.release.upkeep import collect_garbage
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.commit import writing
from perflake.warehouse.releases.history import Restore, Retract, UndoRetraction
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.settings import Retention
from perflake.warehouse.storage.lake import Lake

KINDS = ("ingest", "retraction", "restore", "gc")
VERIFY_EVERY = 10
RETENTION = Retention(keep_days=20 / 86400, grace_hours=20 / 3600)

# Each ingest writes its number into a kernel table and a file of runs, so half of one would show.
STATE = """
    select (select release from lineage.lake),
        (select list(distinct n) from kernels.gemm),
        (select list(distinct concurrency) from serving.runs),
        (select count(*) from kernels.gemm) - (select sum(row_count) from kernels.datasets),
        (select count(*) from serving.runs) + (select count(*) from lineage.retractions) - 3,
        (select count(*) from serving.metrics) - (select count(*) from serving.runs),
        (select count(*) from lineage.retractions)
"""

os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # The fork server starts without our path.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["warm"])


def state(at: int | None = None) -> tuple[int, tuple[int, int]]:
    """A release's number, and which ingest and how many retractions it shows."""
    with perflake.open(at=at) as connection:
        [row] = connection.execute(STATE).fetchall()
    release, kernels, runs, *differences, retractions = row
    if len(kernels) != 1 or kernels != runs or any(differences):
        raise AssertionError(f"a torn read: {row}")
    return release, (kernels[0], retractions)


def work(
    kind: str, number: int, folder: Path, environment: dict[str, str], out: Connection
) -> None:
    os.environ.update(environment)
    lake = Lake.create()
    if kind == "ingest":
        shapes = (f"torch,1,H200,bf16,{m},{number},64,0.01\n" for m in range(1, 9))
        write(folder / "gemm.csv", "framework,version,device,gemm_dtype,m,n,k,latency\n", *shapes)
        runs = (f"model-{i},H200,{number},{10 + i}\n" for i in range(3))
        write(folder / "runs.csv", "model,hardware,concurrency,median_tpot_ms\n", *runs)
        # A retraction of a run that a later file lacks would spoil the count in STATE.
        with perflake.open() as connection:
            is_clear = not connection.execute("from lineage.retractions").fetchall()
        if is_clear:
            ingest(lake, folder)
        else:
            kind = "retraction"
    if kind != "ingest":
        change(lake, kind, random.Random(number))
    out.send(manifests.newest_number(lake))


def change(lake: Lake, kind: str, chance: random.Random) -> None:
    with perflake.open() as connection:
        retracted = connection.execute("select id from lineage.retractions").fetchall()
        [(run,)] = connection.execute("select min(run_id) from serving.runs").fetchall()
    with writing(lake) as writer:
        if kind == "gc":
            collect_garbage(writer, RETENTION)
        elif kind == "restore":
            publish(writer, Restore(lake, chance.choice(manifests.retained_numbers(lake))))
        else:
            publish(writer, UndoRetraction(*retracted[0]) if retracted else Retract(run, "soak"))


def read(environment: dict[str, str], out: Connection) -> None:
    """Until it is told to stop. Then it sends what it saw."""
    os.environ.update(environment)
    seen, faults, reads = {}, [], 0
    while not out.poll(0.4):
        reads += 1
        try:
            release, found = state()
            if release < max(seen, default=0) or seen.setdefault(release, found) != found:
                faults.append(f"release {release} was read after a later one, or has changed")
        except Exception as error:
            faults.append(f"the reader: {error}")
    out.send((seen, faults, reads))


def soak(store: str, kills: int) -> tuple[str, list[str]]:
    with (
        tempfile.TemporaryDirectory() as name,
        moto() if store == "bucket" else nullcontext(f"{name}/lake") as address,
    ):
        os.environ.update(PERFLAKE_LAKE=address, PERFLAKE_CACHE=f"{name}/checker")
        return _soak(store, kills, Path(name))


def _soak(store: str, kills: int, folder: Path) -> tuple[str, list[str]]:
    chance, lake, faults = random.Random(store), Lake.create(), []
    killed, takes_s, log = Counter[str](), {}, {}

    def on(machine: str) -> dict[str, str]:
        return dict(os.environ, PERFLAKE_CACHE=str(folder / machine))

    def attempt(kind: str, number: int, limit_s: float | None) -> int:
        """The newest release as its writer reported it, or 0 if that was killed."""
        ours, theirs = FORKS.Pipe()
        arguments = (kind, number, folder / "in", on(chance.choice("ab")), theirs)
        (writer := FORKS.Process(target=work, args=arguments)).start()
        start = time.monotonic()
        writer.join(limit_s)
        writer.kill()
        writer.join()
        if writer.exitcode not in (0, -9):
            faults.append(f"a {kind} failed by itself")
        if ours.poll():
            takes_s[kind] = time.monotonic() - start
            return int(ours.recv())
        takes_s[kind] = takes_s.get(kind, 600) * 1.03  # The machine may have become slower.
        killed[kind] += 1
        return 0

    attempt("ingest", 1, None)
    ours, theirs = FORKS.Pipe()
    FORKS.Process(target=read, args=(on("reader"), theirs), daemon=True).start()
    number = late = 1
    while killed.total() < kills and not faults:
        kind, before = chance.choice(KINDS), manifests.newest_number(lake)
        # It leans towards the end, where the writes are. Some get to end, so that history grows.
        limit_s = takes_s.get(kind, 600) * chance.triangular(0, 1.15, 1)
        reported = attempt(kind, number := number + 1, limit_s)
        history = {
            entry.number: entry for entry in manifests.history(lake, manifests.newest_number(lake))
        }
        late += not reported and len(history) > before
        if not log.items() <= history.items() or len(history) < reported:
            faults.append(f"a release was lost in a {kind}")
        log = history
        if number % VERIFY_EVERY == 0:
            print(f"{store}: {killed.total()} kills, {len(log)} releases", file=sys.stderr)
            faults += (f"{key} {problem}" for key, problem in verify(lake).problems.items())

    ours.send("stop")
    seen, misread, reads = ours.recv()
    faults += misread + [f"{key} {problem}" for key, problem in verify(lake).problems.items()]
    retained = seen.keys() & manifests.retained_numbers(lake)
    faults += (f"release {n} has changed" for n in retained if state(n) != (n, seen[n]))
    figures = (store, *(killed[kind] for kind in KINDS), late - 1, len(log), reads, len(faults))
    return f"| {' | '.join(map(str, figures))} |", faults


if __name__ == "__main__":
    half = (int(sys.argv[1]) if sys.argv[1:] else 1000) // 2
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        results = list(pool.map(soak, ("folder", "bucket"), (half, half)))
    header = ("store", *KINDS, "killed after its commit", "releases", "reads", "faults")
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    print(*(row for row, _ in results), *(f for _, faults in results for f in faults), sep="\n")
    sys.exit(any(faults for _, faults in results))
