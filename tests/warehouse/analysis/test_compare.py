import numpy as np
import polars as pl
import pytest

from support import bundled, gemm_csv, gemm_ms, ingest, one, rows, scaled, write

OLD, NEW = "h200_sxm/vllm/0.9.0", "h200_sxm/vllm/0.10.0"
FACTORS = {"bf16": 1.02, "fp8": 0.6, "fp8_block": 1.5}


@pytest.fixture
def upgraded(lake, tmp_path):
    ingest(lake, write(tmp_path / "old", gemm_csv("0.9.0", dtypes=[*FACTORS, "sq"])))
    new = gemm_csv(
        "0.10.0", dtypes=FACTORS, ms=(32, 64, 128, 256, 512, 1024, 2048),
        latency=lambda dtype, m, n, k: gemm_ms(m, n, k) * FACTORS[dtype],
    )  # fmt: skip
    return ingest(lake, write(tmp_path / "new", new))


def test_an_upgrade_is_judged_per_dtype(upgraded, cli):
    result = cli("compare", "gemm", "--base", OLD, "--to", "H200/vLLM", "--format", "json")
    columns = ("gemm_dtype", "shapes", "median_ratio", "verdict", "only_base", "only_to", "to")
    assert [tuple(row[c] for c in columns) for row in result.json()] == [
        ("bf16", 20, pytest.approx(1.02), "same", 4, 8, NEW),
        ("fp8", 20, pytest.approx(0.6), "faster", 4, 8, NEW),
        ("fp8_block", 20, pytest.approx(1.5), "slower", 4, 8, NEW),
    ]
    assert (result.status, "sq: none of its 24 shapes has a partner" in result.err) == (0, True)

    gate = ("compare", "gemm", "--base", OLD, "--to", NEW, "--fail-on-regression")
    assert (cli(*gate).status, cli(*gate, "--threshold", 0.6).status) == (1, 0)
    assert "Worst shapes" in cli(*gate).out
    assert f"It has: {OLD}." in cli(*gate, "--at", 1).err
    assert cli("compare", "gemm", "--base", "h200_sxm", "--to", NEW).status == 2


def test_a_table_of_shapes_that_is_cut_starts_with_the_largest_change(lake, tmp_path, cli):
    def halved(_, *shape):
        return gemm_ms(*shape) * (0.5 if shape == (300, 4096, 4096) else 1.1)

    ms = range(1, 301)
    old, new = gemm_csv("0.9.0", ms=ms), gemm_csv("0.10.0", ms=ms, latency=halved)
    ingest(lake, write(tmp_path / "old", old), write(tmp_path / "new", new))
    result = cli("compare", "gemm", "--base", OLD, "--to", NEW, "--show", "shapes")
    _, _, first, *rest = result.out.splitlines()
    assert {"300", "4096", "0.5"} <= {*first.split()} and len(rest) == 999
    assert "The largest changes come first." in result.err and "first 1,000 rows" in result.err


def test_a_new_version_is_compared_on_ingest_and_a_retraction_clears_it(upgraded, lake, cli):
    found = "select dtype, base_version, framework_version, round(median_ratio, 2) from kernels.regressions"
    assert rows(lake, found) == [("fp8_block", "0.9.0", "0.10.0", 1.5)]
    assert one(lake, "select count(*) from kernels.comparisons") == 3
    assert "takes 1.50x as long in 0.10.0 as in 0.9.0" in upgraded.regressions()[0]
    cli(
        "retract",
        one(lake, "select file_id from lineage.files where name = 'new'"),
        "--reason",
        "x",
    )
    assert rows(lake, found) == []


def test_repeats_split_at_random_raise_no_regression(lake, tmp_path):
    """Every shape twice, with the repeat noise of real tables: 0.7% at the median, 5% at p95."""
    table = pl.read_csv(bundled("h200-vllm-gemm.csv"), schema_overrides={"version": pl.String})
    random = np.random.default_rng(1)
    for version in range(1, 5):
        noise = pl.lit(np.exp(0.008 * random.standard_t(2, table.height).clip(-50, 50)))
        half = table.with_columns(version=pl.lit(f"{version}.0"), latency=pl.col("latency") * noise)
        write(tmp_path / f"in/{version}.csv", half.write_csv())
    assert ingest(lake, tmp_path / "in").regressions() == []
    assert rows(lake, "select verdict, count(*) from kernels.comparisons group by 1") == [
        ("same", 9)
    ]


def test_repeats_count_by_their_median_and_errors_not_at_all(lake, tmp_path, cli):
    repeats = "".join(gemm_csv("2", latency=scaled(factor)) for factor in (1.1, 1.2, 1.9, 1e-5))
    ingest(lake, write(tmp_path / "a", gemm_csv("1")), write(tmp_path / "b", repeats))
    result = cli(
        "compare", "gemm", "--base", "h200/vllm/1", "--to", "h200/vllm/2", "--format", "json"
    )
    assert result.json()[0]["median_ratio"] == pytest.approx(1.2, abs=1e-4)
    assert "24 rows with an error-level flag left out" in result.err


def test_a_change_of_timing_method_is_warned_of(lake, tmp_path, cli):
    for version, factor in (("0.12.0", 1), ("0.24.0", 2)):
        write(tmp_path / "in" / version, gemm_csv(version, dtypes=FACTORS, latency=scaled(factor)))
    ingest(lake, tmp_path / "in")
    result = cli(
        "compare", "gemm", "--base", "h200/vllm/0.12.0", "--to", "h200/vllm", "--format", "json"
    )
    assert [row["gemm_dtype"] for row in result.json() if row["warning"]] == ["fp8_block"]
    assert "timing methods differ (cuda_graph against eager)" in result.err


def test_like_kernels_are_paired_and_otherwise_the_fastest(lake, tmp_path, cli):
    def timed(version, **kernels):
        tables = (
            gemm_csv(version, latency=scaled(f)).replace("default", k) for k, f in kernels.items()
        )
        return write(tmp_path / version, "".join(tables))

    ingest(lake, timed("1", graph=1, eager=9), timed("2", eager=9), timed("3", new=2, slow=7))
    for version, ratio in (("2", 1), ("3", 2)):
        [row] = cli(
            "compare",
            "gemm",
            "--base",
            "h200/vllm/1",
            "--to",
            f"h200/vllm/{version}",
            "--format",
            "json",
        ).json()
        assert row["median_ratio"] == pytest.approx(ratio, abs=1e-4)


def test_where_fp8_beats_bf16(reference, cli):
    command = (
        "compare",
        "gemm",
        "--base",
        "h200_sxm/vllm",
        "--base-dtype",
        "bf16",
        "--to-dtype",
        "fp8",
    )
    command += ("--lake", reference.root, "--format", "json")
    [row] = cli(*command).json()
    assert (row["shapes"], row["verdict"]) == (9240, "slower")
    [region] = cli(*command, "--show", "regions").json()
    inside = f"""
        select median(a.latency_ms / b.latency_ms) from kernels.gemm a join kernels.gemm b using (m, n, k)
        where a.gemm_dtype = 'fp8' and b.gemm_dtype = 'bf16' and {region["region"]}
    """
    assert region["median_ratio"] == pytest.approx(one(reference, inside))
    assert region["verdict"] == "faster"


def test_a_cold_cache_is_not_pooled_with_a_warm_one(lake, tmp_path, cli):
    for method, factor in (("cuda_graph", 1), ("cuda_graph_cold_cache", 3)):
        table = gemm_csv(version="1.0", latency=scaled(factor))
        ingest(lake, write(tmp_path / method, table), timing_method=method)
    arguments = ("--base", "h200/vllm", "--to", "h200/vllm@cuda_graph_cold_cache")
    [verdict] = cli("compare", "gemm", *arguments, "--format", "json").json()
    assert verdict["median_ratio"] == pytest.approx(3, rel=1e-3)
