"""Ingest and query speed on the public corpus, as ratios to floors measured in the same run.

python benchmarks/corpus.py [WHEEL]

Without a wheel, pip downloads the corpus. The exit status is 1 if a target is missed.
"""

import statistics
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import duckdb
from harness import PERFLAKE, Result, main, run, seconds

import perflake
from perflake.warehouse import sql

CORPUS_ROWS = 12_586_413
REPEATS = 3
SMALL_FILE = "framework,version,device,gemm_dtype,m,n,k,latency\ntorch,{},H200,fp8,8,64,64,0.01\n"
QUERIES = {
    "filter by target": "select count(*), avg(latency_ms) from {} "
    "where hardware = 'h200_sxm' and gemm_dtype = 'fp8' and m >= 1024",
    "filter by shape": "select hardware, latency_ms from {} "
    "where m = 4096 and n = 4096 and k = 4096",
    "group by target": "select hardware, framework, gemm_dtype, max(tflops) from {} group by all",
    "median by dtype": "select gemm_dtype, median(roofline_fraction) from {} group by all",
}


def query_ms(connection: duckdb.DuckDBPyConnection, query: str) -> float:
    return 1000 * seconds(lambda: connection.execute(query).fetchall(), 15)


def floor(wheel: Path, folder: Path) -> float:
    """Bare DuckDB, copying the wheel's tables into one zstd Parquet file per kind."""
    kinds = defaultdict(list)
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith("_perf.parquet"):
                kinds[Path(name).name].append(Path(archive.extract(name, folder / "unpacked")))
    script = ";".join(
        f"copy (from read_parquet({sql.file_list(files)}, union_by_name = true)) "
        f"to {sql.literal(str(folder / kind))} (format parquet, compression zstd)"
        for kind, files in kinds.items()
    )
    return seconds(lambda: duckdb.connect().execute(script), REPEATS)


def measure(wheel: Path, folder: Path) -> list[Result]:
    def ingest(lake: str, source: Path) -> tuple[float, float]:
        return run(PERFLAKE, "ingest", source, "--lake", folder / lake)

    def small(number: int) -> Path:
        (path := folder / f"small-{number}.csv").write_text(SMALL_FILE.format(number))
        return path

    base = floor(wheel, folder)
    start_up = statistics.median(ingest(f"empty-{n}", small(n))[0] for n in range(REPEATS))
    first, memory = ingest("full", wheel)
    with perflake.open(folder / "full") as lake:
        [(rows,)] = lake.execute("select sum(row_count) from kernels.datasets").fetchall()
    if rows != CORPUS_ROWS:
        sys.exit(f"{rows:,} rows were loaded, and not {CORPUS_ROWS:,}.")
    rerun = statistics.median(ingest("full", wheel)[0] for _ in range(REPEATS))
    added = statistics.median(ingest("full", small(n))[0] for n in range(REPEATS))

    database = folder / "full" / "warehouse.duckdb"
    bare = "import duckdb, sys; duckdb.connect(sys.argv[1], True).execute('select 1').fetchall()"
    opened = seconds(lambda: run(sys.executable, "-c", bare, database), 11)
    asked = seconds(lambda: run(PERFLAKE, "sql", "select 1", "--lake", folder / "full"), 11)
    results = [
        (
            "first ingest less start-up / floor",
            f"({first:.1f} - {start_up:.1f}) / {base:.1f} s",
            (first - start_up) / base,
            3,
        ),
        ("first ingest, peak memory in GiB", "", memory, 2),
        ("rerun / start-up", f"{rerun:.1f} / {start_up:.1f} s", rerun / start_up, 1),
        (
            "one more small file / start-up",
            f"{added:.1f} / {start_up:.1f} s",
            added / start_up,
            1.5,
        ),
        ("`perflake sql` / bare DuckDB", f"{asked:.2f} / {opened:.2f} s", asked / opened, 3),
    ]

    with duckdb.connect(folder / "native.duckdb") as native, perflake.open(folder / "full") as lake:
        native.execute(f"attach {sql.literal(str(database))} as lake (read_only)")
        native.execute("create table gemm as from lake.kernels.gemm; checkpoint")
        for name, query in QUERIES.items():
            ours = query_ms(lake, query.format("kernels.gemm"))
            theirs = query_ms(native, query.format("gemm"))
            results.append(
                (f"{name} / native table", f"{ours:.0f} / {theirs:.0f} ms", ours / theirs, 2)
            )
    return results


if __name__ == "__main__":
    sys.exit(main(measure))
