import pytest
from tool_samples import point, vllm


@pytest.mark.parametrize(
    ("changes", "flag"),
    [
        ({"max_concurrency": 4}, "contradicts_concurrency"),
        ({"total_output_tokens": 5000, "mean_e2el_ms": 2600}, "contradicts_tokens"),
        ({"p99_ttft_ms": 100}, "out_of_order"),
    ],
)
def test_figures_that_contradict_each_other_are_flagged(check, changes, flag):
    assert check(vllm(**changes)).rows["flags"].to_list() == [[flag]]


@pytest.mark.parametrize(
    ("changes", "flags"),
    [
        ({}, ["speed_beyond_memory"]),
        ({"gpu_count": 8}, []),
        ({"spec_decode_acceptance_length": 2.5}, []),
        ({"model_id": "a model of unknown size"}, []),
    ],
)
def test_one_stream_cannot_read_its_weights_faster_than_the_memory(check, changes, flags):
    """32 GB at 4.8 TB/s is 150 tok/s."""
    found = check(point("H200", 1, tpot_ms=2, precision="fp8", **changes))
    assert found.rows["flags"].to_list() == [flags]
