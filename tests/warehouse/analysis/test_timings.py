import polars as pl

import perflake
from perflake.ui.queries.kernels import Table
from perflake.warehouse.analysis import diff, remeasure, targets
from perflake.warehouse.analysis.compare import Side, compare
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.snapshot import Snapshot
from support import gemm_csv, gemm_ms, ingest, one, write

SHAPE = {"gemm_dtype": "bf16", "m": 64, "n": 4096, "k": 4096}


def test_every_analysis_gives_one_latency_for_a_shape(lake, tmp_path):
    """The shape has three good repeats, an impossible one, a zero, and a slower kernel."""

    def latency(dtype, m, n, k):
        return {(64, 4096, 4096): 0.015, (128, 4096, 4096): 5}.get((m, n, k), gemm_ms(m, n, k))

    more = (("default", 0.016), ("default", 0.019), ("default", 1e-6), ("default", 0), ("slow", 1))
    lines = (
        f"VLLM,0.12.0,NVIDIA H200,gemm,{name},bfloat16,64,4096,4096,{ms}\n" for name, ms in more
    )
    ingest(lake, write(tmp_path / "a", gemm_csv(latency=latency) + "".join(lines)), force=True)
    snapshot = Snapshot.open(lake.root)
    target = targets.resolve(snapshot, "gemm", "h200/vllm")
    dataset = one(lake, "select dataset_id from kernels.datasets")

    pairs = compare(snapshot, "gemm", Side(target), Side(target)).pairs
    changes = diff.diff_dataset(snapshot.of_release(0), snapshot, dataset)
    cells = Table.of_target(snapshot, "gemm", target).medians(["m"], SHAPE)
    estimate = perflake.estimate("gemm", "h200/vllm", pl.DataFrame(SHAPE), lake.root)
    [beside_the_spike] = {
        found.cause["original_ms"]
        for found in remeasure.suspects(snapshot, OPS["gemm"], targets.used_pieces(snapshot))
        if found.shape == SHAPE and found.cause["role"] == "neighbour"
    }
    assert {
        "compare": pairs.filter(**SHAPE, kernel_source="default")["to_ms"].item(),
        "diff": changes.filter(**SHAPE, kernel_source="default")["after_ms"].item(),
        "dashboard": cells.filter(is_error=False)["latency_ms"].item(),
        "estimate": estimate["latency_ms"].item(),
        "remeasure": beside_the_spike,
    } == dict.fromkeys(("compare", "diff", "dashboard", "estimate", "remeasure"), 0.016)
    assert cells.select("is_error", "repeats").rows() == [(False, 3), (True, 2)]
    assert cells["source_row"][0] == 26


def test_a_column_that_a_table_lacks_pairs_with_the_value_that_it_means(lake, tmp_path, cli):
    header = "framework,version,device,op_name,attn_dtype,kv_cache_dtype,batch_size,isl,num_heads,num_key_value_heads,head_dim,latency"
    row = "vllm,{},H200,context_attention,bf16,bf16,1,64,8,8,128,{}"
    write(tmp_path / "in/1", f"{header}\n{row.format(1, 0.1)}\n")
    write(
        tmp_path / "in/2", f"{header},window_size\n{row.format(2, 0.2)},0\n{row.format(2, 9)},32\n"
    )
    ingest(lake, tmp_path / "in")
    sides = ("--base", "h200/vllm/1", "--to", "h200/vllm/2", "--format", "json")
    [found] = cli("compare", "context_attention", *sides).json()
    assert (found["median_ratio"], found["only_to"]) == (2, 1)
