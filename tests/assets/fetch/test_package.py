import io
import json
import os

import polars as pl
import pytest

from support import failures, gemm_csv, ingest, one, rows, scaled, wheel

OLD = "aiconfigurator/systems/data/h200_sxm/vllm"
NEW = "aiconfigurator_core/systems/data/h200_sxm/gemm/vllm"
META = "schema_version: 1\nruntime: {version: 1.10, image: 'vllm:1'}\ntables:\n  gemm_perf: {status: partial, rows: 24}\n"
REUSE = "schema_version: 1\nreuse:\n- {table: gemm_perf, from_version: 1.10, reason: unchanged}\n"
CONFIG = {
    "architectures": ["Qwen3MoeForCausalLM"],
    "text_config": {"hidden_size": 2048, "n_routed_experts": 128},
}


def as_parquet(table):
    buffer = io.BytesIO()
    pl.read_csv(table.encode(), schema_overrides={"version": pl.String}).write_parquet(buffer)
    return buffer.getvalue()


@pytest.fixture
def index(tmp_path, monkeypatch):
    """pip's settings point at a folder of wheels, with a history like upstream's."""
    folder = tmp_path / "index"
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    for name, value in {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": folder}.items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    old = {f"{OLD}/{version}/gemm_perf.txt": gemm_csv(version) for version in ("0.9", "1.10")}
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    wheel(folder, "aiconfigurator", "0.7.0", old | {"aiconfigurator/__init__.py": trap})
    wheel(folder, "aiconfigurator", "0.12.0", {}, ["aiconfigurator-core==0.12.0"])
    wheel(folder, "aiconfigurator", "0.13.0", {}, ["aiconfigurator-core==0.13.0"])
    new = {
        f"{NEW}/1.10/gemm_perf.parquet": as_parquet(gemm_csv("1.10", latency=scaled(1.5))),
        f"{NEW}/1.10/collection_meta.yaml": META,
        f"{NEW}/1.10/errors.json": "[]",
        f"{NEW}/1.11/reuse.yaml": REUSE,
        "aiconfigurator_core/model_configs/Qwen--Qwen3-30B_config.json": json.dumps(CONFIG),
    }
    wheel(folder, "aiconfigurator-core", "0.12.0", new)
    return folder


def test_the_newest_usable_release_continues_the_older_ones(lake, index, tmp_path):
    ingest(lake, "aiconfigurator==0.7.0")
    report = ingest(lake, "aiconfigurator")
    assert not report.failures
    assert report.release.message.startswith("Ingest aiconfigurator-core 0.12.0")
    assert [r.name.rpartition("/")[2] for r in report.refusals] == ["errors.json"]
    datasets = (
        "select source, framework_version, row_count, status from kernels.datasets order by all"
    )
    assert rows(lake, datasets) == [
        ("aiconfigurator", "0.9", 24, "withdrawn"),
        ("aiconfigurator", "1.10", 24, "current"),
    ]
    assert rows(lake, "select distinct licence from lineage.files") == [("Apache-2.0",)]
    assert not (tmp_path / "ran").exists()
    assert ingest(lake, next(index.glob("*core*"))).release is None


def test_upstreams_notes_and_model_configs_are_ingested(lake, index):
    ingest(lake, next(index.glob("*core*")))
    assert rows(
        lake, "select op, framework_version, status, stated_rows, image from upstream.collections"
    ) == [("gemm", "1.10", "partial", 24, "vllm:1")]
    assert rows(lake, "select op, framework_version, from_version from upstream.reuse") == [
        ("gemm", "1.11", "1.10")
    ]
    assert rows(lake, "select model, hidden_size, num_experts from upstream.model_configs") == [
        ("Qwen/Qwen3-30B", 2048, 128)
    ]
    assert one(lake, "select f.check from quality.findings f") == "incomplete_collection"


@pytest.mark.parametrize(
    ("requirement", "words"),
    [("aiconfigurator==0.13.0", "has no data"), ("aiconfigurator==9", "has no wheel")],
)
def test_a_pinned_release_without_data_is_a_failure(lake, index, requirement, words):
    [failure] = failures(ingest(lake, requirement))
    assert words in failure


def test_a_wheel_without_data_withdraws_nothing(lake, index):
    ingest(lake, next(index.glob("*0.7.0*")))
    assert ingest(lake, next(index.glob("*0.13.0*"))).failures
    assert rows(lake, "select distinct status from kernels.datasets") == [("current",)]


def test_two_releases_in_one_run_are_not_mixed(lake, index):
    report = ingest(lake, next(index.glob("*0.7.0*")), next(index.glob("*core*")))
    assert "in this run twice" in failures(report)[0]
    assert one(lake, "select count(*) from kernels.gemm") == 48


def test_a_mistyped_file_name_is_not_a_package(lake):
    assert "no such file" in failures(ingest(lake, "results.csv"))[0]


def test_profiles_are_datasets_of_their_own_and_a_tests_copy_is_no_data(lake, tmp_path):
    table = pl.read_csv(gemm_csv().encode()).select("gemm_dtype", "m", "n", "k", "latency")
    systems = "aisimulate_core/systems"
    members = {
        f"{systems}/profiles/{profile}/data/gb300/gemm/sglang/dev-1/gemm_perf.parquet": as_parquet(
            table.with_columns(pl.col("latency") * factor, sample_count=5).write_csv()
        )
        for profile, factor in (("dsv41/full", 1), ("dsv41/tp2/full", 3))
    }
    members[f"{systems}/data/b200_sxm/power_upstream/gemm.parquet.source"] = as_parquet(gemm_csv())
    module = "component,geometry,batch_size,prefix,x,latency,kernel_source\nmhc,{},1,0,8,0.2,k\n"
    members[f"{systems}/data/gb300/dsv41/sglang/dev-1/dsv41_module_perf.parquet"] = as_parquet(
        module
    )
    report = ingest(lake, wheel(tmp_path, "aisimulate", "0.13.0.dev1", members))
    assert report.release.message == "Ingest aisimulate 0.13.0.dev1: 3 files added"
    assert rows(lake, "select op, hardware, timing_method from kernels.datasets order by all") == [
        ("dsv41_module", "gb300", None),
        ("gemm", "gb300", "profile dsv41/full"),
        ("gemm", "gb300", "profile dsv41/tp2/full"),
    ]
    assert one(lake, "select count(*) from quality.findings") == 0
