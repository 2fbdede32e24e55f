import pytest
from kernel_samples import gemm

from support import SIZES, gemm_csv, gemm_ms


def disturbed(factors):
    return lambda dtype, m, n, k: gemm_ms(m, n, k) * (factors.get(m, 1) if n == k == 2048 else 1)


@pytest.mark.parametrize(
    ("factors", "lines"),
    [
        ({64: 8}, [4]),
        ({64: 2.5}, []),
        ({16: 4}, []),
        ({16: 20}, [2]),
        ({512: 8}, []),
        ({128: 5, 256: 5, 512: 5}, []),
    ],
    ids=["spike", "bump", "own kernel for the smallest", "first", "last", "step"],
)
def test_spikes(check, factors, lines):
    assert check(gemm_csv(latency=disturbed(factors))).flagged("spike") == lines


def test_a_row_between_two_impossible_ones_is_no_spike(check):
    found = check(gemm_csv(latency=disturbed({32: 0.001, 128: 0})))
    assert (found.flagged("spike"), found.flagged("zero_latency")) == ([], [5])


def test_repeats_are_kept_and_flagged_only_when_they_disagree(check):
    found = check(gemm("fp8,1,2,3,0.010", "fp8,1,2,3,0.011", "fp8,9,9,9,0.01", "fp8,9,9,9,0.03"))
    assert (found.rows.height, found.flagged("repeats_disagree")) == (4, [4, 5])
    assert "from 0.01 to 0.03 ms (3x apart)" in found.findings["explanation"][0]


def test_two_kernels_for_one_shape_are_not_repeats(check):
    assert check(
        gemm("fp8,1,2,3,0.01") + "vllm,1,H100,gemm,other,fp8,1,2,3,0.09\n"
    ).findings.is_empty()


@pytest.mark.parametrize(("dropped", "holes"), [(64, 1), (SIZES[0], 0), (SIZES[-1], 0)])
def test_a_hole_is_inside_a_series_and_flags_no_row(check, dropped, holes):
    lines = gemm_csv(dtypes=("bf16", "fp8", "fp8_block")).splitlines()
    found = check(
        "\n".join(line for line in lines if f",fp8,{dropped},4096,2048," not in line) + "\n"
    )
    words = f"No row has m {dropped} for gemm_dtype fp8, n 4096, k 2048, though the rest of the table does."
    assert found.findings["explanation"].to_list() == [words] * holes
    assert not found.rows["flags"].list.len().sum()


def test_a_size_that_few_series_have_is_no_hole_in_the_others(check):
    table = (
        gemm_csv(dtypes=("bf16", "fp8"))
        + "VLLM,0.12.0,NVIDIA H200,gemm,default,fp8,100,2048,2048,0.009\n"
    )
    assert check(table).findings.is_empty()
