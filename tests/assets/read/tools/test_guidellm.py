import pytest
import tool_samples as samples
from loaded import has, only


@pytest.mark.parametrize("layout", [1, 2, 3])
def test_guidellm_gives_its_successful_requests(check, layout):
    row = only(check(samples.guidellm(layout)))
    has(row, model="m", concurrency=16, request_throughput=6.12, output_throughput=783.8, flags=[])
    has(row, tpot_mean_ms=19.12, e2e_latency_mean_ms=2580, **{"e2e_latency_p99.9_ms": 3500})
