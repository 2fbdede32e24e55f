import pytest
from pages import answer, said, visit

from perflake.ui.queries.kernels import Table
from perflake.warehouse.analysis.targets import resolve
from perflake.warehouse.snapshot import Snapshot
from support import ingest, write


def test_the_roofline_thins_the_rows_but_keeps_the_flagged_one(reference):
    snapshot = Snapshot.open(reference.root)
    target = resolve(snapshot, "context_attention", "h100/sglang")
    points = Table.of_target(snapshot, "context_attention", target).roofline({})
    assert 100 < points.height < 1500
    assert [row for row, flags in points["source_row", "flags"].rows() if flags] == [13_541]


def test_a_point_s_rate_is_that_of_its_median(lake, tmp_path):
    """A GEMM of 1,000 each way is 2 GFLOP, so at the median of 0.2 ms it does 10 TFLOP/s."""
    header = "framework,version,device,op_name,gemm_dtype,m,n,k,latency\n"
    rows = (f"vllm,1,H200,gemm,bf16,1000,1000,1000,{ms}\n" for ms in (0.1, 0.3))
    ingest(lake, write(tmp_path / "a.csv", header + "".join(rows)))
    snapshot = Snapshot.open(lake.root)
    table = Table.of_target(snapshot, "gemm", resolve(snapshot, "gemm", "h200/vllm"))
    assert table.medians(["m"], {})["latency_ms", "tflops"].row(0) == pytest.approx((0.2, 10))


def test_an_unknown_op_with_one_size_is_drawn(lake, tmp_path):
    header = "framework,version,device,op_name,kernel_source,tokens,latency\n"
    rows = (f"vllm,1,H200,shuffle,default,{size},{size / 100}\n" for size in (1, 2, 4))
    assert not ingest(lake, write(tmp_path / "shuffle_perf.txt", header + "".join(rows))).failures
    assert "takes 0.01" in answer(visit(lake, "kernels"))


def test_points_above_the_roof_are_explained(lake, tmp_path):
    """Reading all 64 experts' 3.2 GB would take 0.67 ms, but skewed routing reads far fewer."""
    header = "framework,version,device,op_name,moe_dtype,num_tokens,hidden_size,inter_size,topk,num_experts,moe_tp_size,moe_ep_size,distribution,latency\n"
    rows = (f"vllm,1,H200,moe,bf16,{tokens},4096,2048,2,64,1,1,power_law_1.2,0.4\n" for tokens in (2, 64))  # fmt: skip
    ingest(lake, write(tmp_path / "moe_perf.txt", header + "".join(rows)))
    assert "Above the roof: 1 point. The roof assumes that tokens spread" in said(
        visit(lake, "kernels")
    )
