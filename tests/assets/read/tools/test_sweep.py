import pytest
from kernel_samples import swept


def test_a_measured_shape_is_a_kernel_row_and_its_float16_is_fp16(check):
    found = check(swept(shape={"gemm_dtype": "float16", "m": 16, "n": 1024, "k": 1024}))
    assert found.rows.select("op", "hardware", "gemm_dtype", "m", "latency_ms").rows() == [
        ("gemm", "h200_sxm", "fp16", 16, 0.011)
    ]


@pytest.mark.parametrize("bad", [swept()[:60] + "\n", swept(op="gdn"), swept(latency_ms="fast")])
def test_a_bad_line_is_quarantined_and_the_others_load(check, bad):
    found = check(swept() + bad)
    assert found.rows.height == 1
    assert found.quarantine.select("source_row", "check").rows() == [(2, "malformed_row")]


@pytest.mark.parametrize(
    ("changes", "lines"),
    [
        ({"sm_clock_mhz": 1400}, [1]),
        ({"throttle_reasons": ["thermal"]}, [1]),
        ({"sm_clock_mhz": 1600, "throttle_reasons": ["power_cap"]}, []),
    ],
)
def test_a_throttled_gpu_is_flagged_but_a_power_cap_alone_is_not(check, changes, lines):
    assert check(swept(**changes)).flagged("throttled") == lines
