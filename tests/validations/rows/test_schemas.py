import pytest
from kernel_samples import attention, gemm


@pytest.mark.parametrize(
    ("row", "check_name", "words"),
    [
        (
            "fp8,1,2,3,-0.5",
            "out_of_range",
            "latency_ms is -0.5, but must be finite and at least 0.",
        ),
        ("fp8,1,2,3,inf", "out_of_range", "latency_ms is inf"),
        ("fp8,1,2,3,NaN", "missing_value", "latency_ms is missing."),
        ("fp8,1,2,3,", "missing_value", "latency_ms is missing."),
        (",1,2,3,0.5", "missing_value", "gemm_dtype is missing."),
        ("fp8,1,0,3,0.5", "out_of_range", "n is 0"),
        ("fp8,1,2,3,fast", "wrong_type", "latency is 'fast', not a number in ms."),
        ("fp8,1.5,2,3,0.5", "wrong_type", "m is '1.5', not a whole number."),
        ("fp8,1e30,2,3,0.5", "wrong_type", "not a whole number"),
        ("fp8,1,2,0.5", "malformed_row", "The row has 9 cells, but the header has 10."),
    ],
)
def test_an_invalid_row_is_quarantined_with_its_line_and_reason(check, row, check_name, words):
    found = check(gemm("fp8,1,1,1,0.25", row, "fp8,2,2,2,0.75"))
    assert found.rows["latency_ms"].to_list() == [0.25, 0.75]
    [quarantined] = found.quarantine.to_dicts()
    assert (quarantined["source_row"], quarantined["check"]) == (3, check_name)
    assert words in quarantined["explanation"]
    assert quarantined["raw_row"].endswith(row)


def test_a_row_with_two_faults_is_quarantined_once(check):
    [words] = check(gemm("fp8,-1,2,3,-1")).quarantine["explanation"]
    assert "m is -1" in words
    assert "latency_ms is -1" in words


def test_more_kv_heads_than_heads_is_invalid(check):
    found = check(attention("H100", "context", "bf16,bf16,1,64,4,8,128,0,0,0.1"))
    assert "cannot exceed num_heads" in found.quarantine["explanation"][0]
