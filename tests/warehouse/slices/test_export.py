import tarfile

import pytest
from kernel_samples import swept
from nights import add, night, upgraded
from publisher_samples import NEBIUS, VERDA
from tool_samples import point

import perflake
from perflake.warehouse.catalog.dictionary import RELATIONS
from perflake.warehouse.storage import hashed
from perflake.warehouse.storage.lake import Lake
from support import ROOT, configure, gemm_csv, ingest, one, rows, scaled, write, zipped

BOTH = ("bfloat16", "fp8")
COUNTS = """
    select (select count(*) from serving.results), (select count(*) from kernels.gemm),
        (select count(*) from kernels.context_attention)
"""
COSTS = "select run_id, basis, usd_per_million_tokens, price_from from serving.points"


def put(lake, name, content):
    path = write(lake.root.parent / name, content)
    assert not ingest(lake, path).failures
    return f"source={path}"


def assert_works(part):
    """Every relation and macro answers, and lineage.files has just the files behind the rows."""
    assert part.relations == {*RELATIONS, "lineage.slice"}
    for name in (*part.relations, "serving.best(2000, 10, 1000)"):
        part.rows(f"select t::varchar from {name} as t")
    with_files = part.values(
        "select schema_name || '.' || table_name from duckdb_columns() where column_name = 'file_id'"
    )
    used = (part.values(f"select file_id from {name}") for name in with_files - {"lineage.files"})
    assert set().union(*used) - {None} == part.values("select file_id from lineage.files") != set()
    originals = part.values("select duplicate_of from serving.runs") - {None}
    assert originals <= part.values("select run_id from serving.results")


@pytest.mark.parametrize(
    ("terms", "counts"),
    [
        (["framework=VLLM"], (48, 26_040, 0)),
        (["hardware=h200", "hardware=GeForce RTX 5090"], (20, 26_040, 0)),
        (["framework=vllm", "model=DeepSeek V4.1"], (48, 0, 0)),
        (["framework=vllm", "op=kernels.GEMM"], (0, 26_040, 0)),
        (["version=v0.5.6.post2"], (0, 0, 15_594)),
        (["source=bundled"], (78, 26_040, 15_594)),
        (["hardware="], (2, 0, 0)),
    ],
    ids=str,
)
def test_a_row_meets_every_key_with_any_of_its_values(reference, sliced, terms, counts):
    part = sliced(reference, *terms)
    assert part.rows(COUNTS) == [counts]
    assert_works(part)


def test_rows_have_the_figures_that_they_have_in_the_lake(public_lake, sliced):
    part = sliced(public_lake, "hardware=h200", "hardware=b200")
    for query in ("from serving.results", "from kernels.gemm", "from kernels.datasets", COSTS):
        its = f"{query} where hardware in ('h200_sxm', 'b200_sxm') order by all"
        assert part.rows(f"{query} order by all") == rows(public_lake, its) != []
    assert part.values("select count(usd_per_million_tokens) > 0 from serving.points") == {True}
    assert_works(part)


def test_it_credits_only_its_own_makers_and_says_what_it_is(public_lake, sliced):
    part = sliced(public_lake, "source=inferencex", "hardware=H200")
    assert part.said.splitlines()[-3:] == [
        "Whoever passes it on owes these credits, which its lineage.files has for each file:",
        "  SemiAnalysis InferenceX (Apache-2.0)",
        "  SkyPilot catalog (no licence stated)",
    ]
    assert part.values("select name from lineage.files where source = 'skypilot'") == {
        "nebius/vms.csv"
    }
    assert part.rows("select release, key, value from lineage.slice") == [
        (1, "source", "inferencex"),
        (1, "hardware", "H200"),
    ]


def test_a_precision_cuts_a_table_and_its_counts_follow(lake, sliced):
    put(lake, "old.csv", gemm_csv("1", dtypes=BOTH))
    zeros = {("fp8", 16, 2048, 2048), ("bfloat16", 16, 2048, 2048), ("bfloat16", 32, 2048, 2048)}
    put(
        lake,
        "new.csv",
        gemm_csv("2", dtypes=BOTH, latency=lambda *s: scaled(2 * (s not in zeros))(*s)),
    )
    part = sliced(lake, "precision=float8")
    assert part.rows("select gemm_dtype, count(*) from kernels.gemm group by 1") == [("fp8", 48)]
    counts = "select framework_version, row_count, flagged_rows, fingerprint from kernels.datasets"
    assert part.rows(counts) == [("1", 24, 0, None), ("2", 24, 1, None)]
    assert part.rows("select findings, share_of_rows from quality.summary") == [(1, 1 / 24)]
    assert (
        part.rows("from kernels.regressions")
        == rows(lake, "from kernels.regressions where dtype = 'fp8'")
        != []
    )


def test_precision_is_not_that_of_the_cache(reference, sliced):
    formats = "select distinct attn_dtype, kv_cache_dtype from kernels.context_attention"
    assert sliced(reference, "precision=bf16", "kv_precision=fp8").rows(formats) == [
        ("bf16", "fp8")
    ]
    assert sliced(reference, "precision=fp8", "op=context_attention").rows(formats) == [
        ("fp8", "fp8")
    ]


def test_a_regression_needs_all_the_tables_of_both_versions(lake, sliced):
    old = put(lake, "old.csv", gemm_csv("1"))
    new = put(lake, "new.csv", gemm_csv("2", latency=scaled(2)))
    assert sliced(lake, old, new).rows("select median_ratio from kernels.regressions") == [
        (pytest.approx(2),)
    ]
    alone = sliced(lake, new)
    assert alone.rows("from kernels.comparisons") == []
    assert "outside the slice: 1 kernel regression." in alone.said
    put(lake, "pooled.csv", gemm_csv("1", latency=scaled(1.1)))
    assert sliced(lake, old, new).rows("from kernels.comparisons") == []


def test_a_change_needs_all_the_runs_of_its_series(lake, sliced):
    add(lake, upgraded(range(30)))
    assert (
        sliced(lake, "framework=vllm").rows("from serving.changes")
        == rows(lake, "from serving.changes")
        != []
    )
    part = sliced(lake, "version=0.12.0")
    assert part.rows("from serving.changes") == part.rows("from serving.series") == []
    assert "outside the slice: 1 serving change." in part.said


def test_runs_are_ranked_among_themselves_and_the_slice_says_so(lake, sliced):
    add(lake, [night(0), night(1, 0.5, "0.12.0")])
    part = sliced(lake, "version=0.11.0")
    assert part.rows("select standing, superseded_by from serving.standings") == [("current", None)]
    assert part.values("select framework_version from serving.pareto") == {"0.11.0"}
    assert "superseded from outside the slice: 1 run." in part.said
    [comment] = part.values("select comment from duckdb_views() where view_name = 'points'")
    assert comment.endswith("judged only against each other.")


def test_copies_of_a_run_from_another_source_count_once(lake, sliced):
    first, *copies = (put(lake, f"{name}.jsonl", point("H200", 8, 12.0)) for name in "abc")
    figures = "select tpot_median_ms, output_throughput from serving.results"
    for terms, said in ((copies, True), ([first, copies[0]], False)):
        part = sliced(lake, *terms)
        assert part.rows(figures) == rows(lake, figures)
        assert part.values("select count(*) from serving.runs") == {2}
        assert ("another source: 1 run." in part.said) == said
        assert_works(part)


def test_a_copy_does_not_bring_back_a_run_that_the_lake_doubts(lake, cli):
    put(lake, "a.jsonl", point("H200", 8, 12.0, failed=50))
    copy = put(lake, "b.jsonl", point("H200", 8, 12.0))
    assert rows(lake, "select standing from serving.standings") == [("flagged",)]
    done = cli("export", "out.duckdb", "--where", copy)
    assert (done.status, "copies of runs" in done.err) == (1, True)


def test_copies_of_a_table_from_another_source_count_once_with_their_findings(lake, sliced):
    table = gemm_csv(latency=lambda *shape: scaled(shape[1:] != (16, 2048, 2048))(*shape))
    _, *copies = (put(lake, f"{name}.csv", table) for name in "abc")
    part = sliced(lake, *copies)
    timings = "select m, n, k, latency_ms, flags from kernels.gemm order by all"
    assert part.rows(timings) == rows(lake, timings)
    assert part.rows("select row_count, status from kernels.datasets") == [(24, "current")]
    assert part.rows("select s.check, findings from quality.summary as s") == [("zero_latency", 1)]
    assert_works(part)


def test_a_sweep_brings_its_provider_and_the_evidence_on_rows_of_the_slice(lake, sliced):
    put(lake, "gemm.csv", gemm_csv())
    [(file_id, dataset_id)] = rows(lake, "select file_id, dataset_id from lineage.pieces")
    cause = {"cause_id": "c", "finding_file_id": file_id, "original_dataset_id": dataset_id}
    environment = {"device": "H200", "framework": "mine", "framework_version": "1"}
    environment |= {"timing_method": "cuda_graph", "provider_sha256": "a" * 64}
    files = {
        "s1.jsonl": swept(causes=[cause], environment=environment),
        f"providers/{'a' * 64}/mine.py": "def gemm(x, weight): ...\n",
    }
    put(lake, "sweep.zip", zipped(files))
    part = sliced(lake, "op=gemm")
    for table in ("sweeps.providers", "sweeps.evidence", "sweeps.datasets"):
        assert part.rows(f"from {table}") == rows(lake, f"from {table}") != []
    assert sliced(lake, "framework=mine").rows("from sweeps.evidence") == []


def test_a_cost_is_the_lakes_or_none(lake, sliced):
    runs = put(lake, "runs.jsonl", point("H200", 8, 12.0) + point("B200", 8, 9.0, gpus=8))
    nebius, _ = put(lake, "nebius/vms.csv", NEBIUS), put(lake, "verda/vms.csv", VERDA)
    priced = "select distinct hardware, usd_per_gpu_hour from serving.points order by all"
    assert rows(lake, priced) == [("b200_sxm", 4), ("h200_sxm", 2)]
    assert sliced(lake, "model=Qwen3-32B").rows(priced) == rows(lake, priced)
    assert sliced(lake, runs, nebius).rows(priced) == [("b200_sxm", None), ("h200_sxm", 2)]

    configure(lake, "[prices]\nh200 = 1.5\nh100 = 1\n")
    put(lake, "gemm.csv", gemm_csv())
    part = sliced(lake, "model=Qwen3-32B")
    assert part.rows(priced) == [("b200_sxm", 4), ("h200_sxm", None)]
    assert "Costs are NULL on h200_sxm," in part.said
    part = sliced(lake, "model=Qwen3-32B", flags=["--own-prices"])
    assert part.rows(priced) == rows(lake, priced) == [("b200_sxm", 4), ("h200_sxm", 1.5)]
    assert part.values("select hardware from catalog.prices where provider is null") == {"h200_sxm"}


@pytest.mark.parametrize(
    ("words", "status", "why"),
    [
        (["--where", "hardware=h2000"], 1, "The release's rows have the hardware h20, h200_sxm,"),
        (["--where", "op=moe"], 1, "have the op context_attention, gemm."),
        (["--where", "source=~no-such-user/nightly"], 1, "have the source bundled."),
        (["--where", "hardware=h200", "--where", "precision=int4"], 1, "bf16, fp8, fp8_block."),
        (["--where", "hardware=h200", "--where", "model=Qwen3"], 1, "state no model_family."),
        (["--where", "settings.x=1"], 1, "state no settings.x."),
        (["--where", "model='; drop table serving.runs; --"], 1, "have the model_family "),
        (["--where", "op=gemm", "--where", "model=Qwen3"], 2, "only kernel tables have an op"),
        (
            ["--where", "gpu=h200"],
            2,
            "'gpu' is no key. Runs and kernel tables have source, hardware",
        ),
        (["--where", "h200"], 2, "Expected KEY=VALUE"),
        (["--own-prices"], 2, "goes with --where"),
    ],
    ids=str,
)
def test_a_filter_that_takes_nothing_writes_nothing(reference, cli, tmp_path, words, status, why):
    kept = write(tmp_path / "out/kept.duckdb", "as it was")
    done = cli("export", kept, "--force", "--lake", reference.address, *words)
    assert (done.status, why in done.err) == (status, True), done.err
    assert [path.read_text() for path in kept.parent.iterdir()] == ["as it was"]


def test_a_value_is_only_text_and_one_that_takes_nothing_is_named(reference, sliced):
    odd = "x'); drop table kernels.gemm; --{0}%$"
    part = sliced(reference, "hardware=h200", f"hardware={odd}")
    assert part.values("select value from lineage.slice") == {"h200", odd}
    assert f"No row of the slice has hardware={odd}." in part.said
    assert part.rows(COUNTS) == [(0, 26_040, 0)]


def test_no_other_kernel_table_is_read(reference_copy, sliced):
    part = one(reference_copy, "select part from lineage.pieces where op = 'gemm'")
    (reference_copy.root / hashed.part_key("kernels.gemm", part)).unlink()
    assert sliced(reference_copy, "hardware=h100", "precision=bf16").rows(COUNTS)[0][2] > 0


def test_a_whole_release_has_no_record_of_a_slice(reference, sliced):
    assert sliced(reference).relations == {*RELATIONS}


@pytest.mark.parametrize(
    ("name", "at"), [("lake-format-1", 2), ("lake-format-1-decisions", 7), ("lake-format-2", 4)]
)
def test_a_release_of_an_old_lake_can_be_sliced(name, at, tmp_path, sliced):
    with tarfile.open(next(ROOT.glob(f"tests/fixtures/{name}.tar.*"))) as archive:
        archive.extractall(tmp_path, filter="data")
    lake = Lake.open(tmp_path / "lake")
    part = sliced(lake, "hardware=H200", flags=["--at", at])
    with perflake.open(lake.address, at) as whole:
        for table in ("kernels.gemm", "kernels.datasets", "kernels.regressions", "serving.results"):
            its = whole.sql(f"from {table} where hardware = 'h200_sxm' order by all").fetchall()
            assert part.rows(f"from {table} order by all") == its
    assert part.values("select release from lineage.slice") == {at}
    assert_works(part)
