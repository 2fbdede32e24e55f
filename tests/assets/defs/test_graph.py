"""The shape of the graph, and what materialising all or part of it does."""

from itertools import pairwise

import dagster as dg
from dagster._core.workspace.load import location_origins_from_yaml_paths

from perflake.pipelines import instance
from perflake.pipelines.definitions import definitions
from support import ROOT, configure, gemm_csv, one, results_md, rows, scaled, write


def two_sources(lake, tmp_path, more=""):
    """`kernels` and `runs`, and not the bundled sources, which take seconds."""
    write(tmp_path / "kernels/a.csv", gemm_csv())
    write(tmp_path / "runs/a.md", results_md(10, 20))
    folders = (
        f"[sources.{n}]\npath = '{tmp_path / n}'\nkind = 'folder'\n" for n in ("kernels", "runs")
    )
    configure(lake, f"{''.join(folders)}[sources.bundled]\nenabled = false\n{more}")


def test_the_workspace_loads_a_graph_whose_every_asset_is_described(lake):
    [origin] = location_origins_from_yaml_paths([str(ROOT / "workspace.yaml")])
    assert origin.location_name == instance.CODE_LOCATION
    loaded = definitions()
    dg.Definitions.validate_loadable(loaded)
    specs = {spec.key.to_user_string(): spec for spec in loaded.resolve_all_asset_specs()}
    assert all(spec.description and spec.group_name != "default" for spec in specs.values())
    for chain in (
        "sources/bundled staged/bundled release kernels/gemm",
        "runners/local sources/sweeps staged/sweeps release kernels/datasets estimates/backtests",
        "release serving/runs serving/results estimates/serving",
    ):
        for upstream, downstream in pairwise(chain.split()):
            assert upstream in {dep.asset_key.to_user_string() for dep in specs[downstream].deps}

    lineage = specs["kernels/gemm"].metadata["dagster/column_lineage"].deps_by_column
    assert {dep.column_name for dep in lineage["tflops"]} == {"m", "n", "k", "latency_ms"}
    assert dg.AssetKey(["catalog", "hardware"]) in {
        dep.asset_key for dep in lineage["roofline_fraction"]
    }


def test_materialize_all_publishes_the_enabled_sources_and_leaves_nothing_unsynced(
    lake, tmp_path, graph
):
    two_sources(lake, tmp_path)
    assert graph.materialize().success
    assert rows(lake, "select source from journal.fetches order by 1") == [
        ("endpoints",),
        ("inbox",),
        ("kernels",),
        ("runs",),
        ("sweeps",),
    ]
    assert one(lake, "select count(*) from journal.sweeps") == 0
    counts = {"kernels/gemm": 24, "serving/results": 2, "kernels/moe": 0, "serving/claims": 0}
    assert {name: graph.metadata(name)["dagster/row_count"] for name in counts} == counts
    assert (graph.with_status("STALE"), graph.with_status("MISSING")) == (set(), set())
    assert graph.red() == graph.checks("PLANNED") == {}

    assert graph.materialize().success
    assert one(lake, "select release from lineage.lake") == 1
    assert graph.with_status("STALE") == set()


def test_a_changed_source_makes_stale_one_step_after_another(lake, tmp_path, graph):
    two_sources(lake, tmp_path)
    graph.materialize()
    assert graph.materialize("sources/kernels", "sources/runs").success
    assert graph.with_status("STALE") == set()

    write(tmp_path / "kernels/a.csv", gemm_csv(latency=scaled(2)))
    assert graph.materialize("sources/kernels").success
    assert graph.with_status("STALE") == {"staged/kernels"}
    assert graph.materialize("staged/kernels").success
    assert graph.with_status("STALE") == {"release"}
    assert one(lake, "select release from lineage.lake") == 1

    assert graph.materialize("release").success
    assert one(lake, "select min(latency_ms) from kernels.gemm") == 0.0094764
    assert ("staged/kernels", "no_sudden_loss") in graph.checks("SUCCEEDED")
    assert graph.materialize("kernels/gemm").success
    assert graph.metadata("kernels/gemm")["release"] == 2
    assert "kernels/gemm" not in graph.with_status("STALE")


def test_a_new_alias_makes_what_is_staged_stale(lake, tmp_path, graph):
    two_sources(lake, tmp_path)
    graph.materialize()
    two_sources(lake, tmp_path, "[aliases.hardware]\n'NVIDIA H200' = 'h100_sxm'")
    stale = graph.with_status("STALE")
    assert {"staged/kernels", "release"} <= stale
    assert "sources/kernels" not in stale
    assert graph.materialize("staged/kernels", "release").success
    assert rows(lake, "select hardware from kernels.datasets") == [("h100_sxm",)]


def test_any_asset_materialises_alone_in_an_empty_lake(graph):
    names = "serving/results estimates/serving_errors estimates/serving estimates/backtests"
    for name in f"{names} release staged/bundled sources/_ad_hoc".split():
        assert graph.materialize(name).success, name
    assert graph.metadata("serving/results")["dagster/row_count"] == 0


def test_the_job_ingest_reports_on_the_assets_of_the_sources_that_it_names(lake, tmp_path, graph):
    two_sources(lake, tmp_path)
    graph.materialize()
    write(tmp_path / "runs/a.md", results_md(10, 20, 30))
    assert graph.ingest("runs", write(tmp_path / "b.csv", gemm_csv("9", ms=[16]))).success
    assert graph.metadata("staged/runs")["rows_read"] == 3
    assert graph.metadata("staged/_ad_hoc")["rows_read"] == 4
    assert graph.metadata("kernels/gemm")["dagster/row_count"] == 28
    assert graph.with_status("STALE") == {"estimates/backtests", "estimates/serving"}
