import re

import pytest
from model_samples import gemm_table
from nights import add, upgraded

from support import ingest, write


@pytest.fixture
def explained(own_lake, cli, tmp_path):
    """What `trend` says of each metric, where the newer version's GEMMs take so much longer."""

    def run(slower, versions=("0.11.0", "0.12.0"), **changes):
        for version, factor in zip(versions, (1, slower), strict=True):
            write(tmp_path / f"tables/{version}.csv", gemm_table("H200", version=version, slower=factor))  # fmt: skip
        ingest(own_lake, tmp_path / "tables")
        add(own_lake, upgraded(range(30), **changes))
        return {row["metric"]: row["kernels"] for row in cli("trend", "--format", "json").json()}

    return run


def test_the_kernels_behind_a_change_are_named_as_explain_prices_them(explained, cli):
    said = explained(1.1)["tpot"]
    options = ("--concurrency", 16, "--input-tokens", 1000, "--output-tokens", 500, "--format", "json")  # fmt: skip
    both = cli("explain", "Llama-3.1-8B", "--on", "h200/vllm/0.11.0", "--vs", "h200/vllm/0.12.0", *options).json()  # fmt: skip
    gemms = sum(r["time_ms"] for r in both["ops"] if r["phase"] == "decode" and r["dataset"])
    assert float(re.search(r": gemm \+([\d.]+)%", said)[1]) == pytest.approx(10 * gemms / both["tpot_ms"], abs=0.1)  # fmt: skip
    assert "estimated" in said
    assert said in cli("trend").out
    assert "gemm +" in cli("compare", "serving", "--base", "version=0.11.0", "--to", "version=0.12.0").out  # fmt: skip


def test_kernels_that_went_the_other_way_are_not_blamed(explained):
    assert explained(0.9)["tpot"].startswith("Kernels do not explain it.")


def test_without_the_model_the_tables_are_compared_over_all_shapes(explained):
    said = explained(1.2, model_id="Unheard-Of-7B")["output_throughput"]
    assert said.startswith("Kernels that got slower: gemm bf16 +20.0%. ")


def test_nothing_is_said_unless_both_versions_have_tables(explained):
    assert explained(1.2, ("0.11.0", "0.13.0")) == {"tpot": None, "output_throughput": None}
