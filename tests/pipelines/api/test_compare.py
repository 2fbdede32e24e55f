import pytest
from model_samples import gemm_table

import perflake
from perflake import NothingToCompare, PerflakeError, PerflakeWarning, Regression
from support import gemm_csv, ingest, write

pytestmark = pytest.mark.usefixtures("made_up")

UPGRADE = {"base": "h200/vllm/1", "to": "h200/vllm/2"}
VERSIONS = {"base": {"version": "0.11.0"}, "to": "version=0.12.0"}
SERVING = "compare serving --base version=0.11.0 --to version=0.12.0"


def test_each_dtype_of_a_kernel_gets_a_verdict():
    assert perflake.compare("gemm", **UPGRADE)["gemm_dtype", "shapes", "median_ratio", "verdict"].rows() == [
        ("bf16", 64, pytest.approx(1.5), "slower"),
        ("fp8", 64, pytest.approx(1.5), "slower"),
    ]  # fmt: skip


@pytest.mark.parametrize("show", ["verdicts", "regions", "worst", "shapes"])
def test_each_part_is_what_the_command_prints(same_as_command, show):
    found = perflake.compare("gemm", base="h200/vllm/1", base_dtype="bf16", to_dtype="fp8", threshold=0.4, show=show)  # fmt: skip
    assert found.height
    same_as_command(found, f"compare gemm --base h200/vllm/1 --base-dtype bf16 --to-dtype fp8 --threshold 0.4 --show {show}")  # fmt: skip


def test_a_part_without_rows_has_its_columns():
    regions, worst = (perflake.compare("gemm", **UPGRADE, show=one, worst=0) for one in ("regions", "worst"))  # fmt: skip
    assert (regions.height, worst.height) == (0, 0)
    assert regions.columns[:3] == ["gemm_dtype", "region", "shapes"]
    assert worst.schema == perflake.compare("gemm", **UPGRADE, show="shapes").schema


def test_a_gate_raises_only_for_what_got_slower():
    with pytest.raises(Regression, match="bf16, fp8 got slower in h200_sxm/vllm/2 than in"):
        perflake.compare("gemm", **UPGRADE, fail_on_regression=True)
    back = perflake.compare("gemm", base="h200/vllm/2", to="h200/vllm/1", fail_on_ambiguous=True)
    assert {*back["verdict"]} == {"faster"}


def test_what_may_be_slower_fails_only_the_stricter_gate(made_up, tmp_path):
    few_shapes = "".join(gemm_table("H200", version="3", slower=2).splitlines(True)[:4])
    ingest(made_up, write(tmp_path / "few.csv", few_shapes))
    sides = {"base": "h200/vllm/1", "to": "h200/vllm/3"}
    with pytest.warns(PerflakeWarning) as caught:
        perflake.compare("gemm", **sides, fail_on_regression=True)
    assert [str(one.message)[:18] for one in caught] == ["fp8: none of its 6", "bf16 may be slower"]
    assert isinstance(perflake.compare.answer("gemm", **sides, fail_on_ambiguous=True).error, Regression)  # fmt: skip


@pytest.mark.filterwarnings("ignore::perflake.PerflakeWarning")
def test_tables_without_a_common_shape_are_an_error(made_up, tmp_path):
    ingest(made_up, write(tmp_path / "other.csv", gemm_csv("9", ms=(3, 5))))
    with pytest.raises(PerflakeError, match="no shape in common"):
        perflake.compare("gemm", base="h200/vllm/1", to="h200/vllm/9")


def test_serving_is_judged_figure_by_figure_and_a_lone_set_up_is_warned_of(same_as_command):
    with pytest.warns(PerflakeWarning, match="for want of a partner: 1 set-up"):
        found = perflake.compare("serving", **VERSIONS)
    assert found.filter(metric="tpot")["ratio", "verdict"].rows() == [(pytest.approx(1.07, abs=0.01), "slower")]  # fmt: skip
    answer = perflake.compare.answer("serving", **VERSIONS)
    assert same_as_command(found, SERVING).err.splitlines() == [answer.headline, *answer.notes]


def test_the_unpaired_set_ups_can_be_listed(same_as_command):
    found = perflake.compare("serving", **VERSIONS, show="unpaired")
    assert found["side", "nearest_differs_in"].rows() == [("base", ["concurrency"])]
    same_as_command(found, f"{SERVING} --show unpaired")
    none = perflake.compare("serving", **VERSIONS, where={"concurrency": 16}, show="unpaired")
    assert (none.height, none.schema) == (0, found.schema)


def test_a_serving_gate_tells_a_regression_from_having_nothing_to_compare():
    with pytest.raises(Regression, match="Serving got slower"):
        perflake.compare("serving", **VERSIONS, where="concurrency=16", fail_on_regression=True)
    with pytest.raises(NothingToCompare, match="The runs have"):
        perflake.compare("serving", base="version=0.11.0", to="version=7", fail_on_regression=True)


@pytest.mark.filterwarnings("ignore::perflake.PerflakeWarning")
def test_one_key_to_ignore_needs_no_list():
    sides = {"base": {"hardware": "h200"}, "to": {"hardware": "h100"}, "where": {"model": "Qwen3-32B"}}  # fmt: skip
    with pytest.raises(NothingToCompare, match="--ignore concurrency"):
        perflake.compare("serving", **sides)
    assert perflake.compare("serving", **sides, ignore="concurrency").height
