import pytest
from loaded import has, only
from publisher_samples import silicon, silicon_row

from support import ingest, rows, write


def test_parallel_sizes_that_disagree_leave_the_gpu_count_unknown(check):
    header = "id,silicon_data_source,backend,model_path,system,mode,isl,osl,batch_size,tp_size,"
    header += "moe_tp_size,moe_ep_size,silicon_ttft_ms,silicon_tpot_ms"
    rows = [
        f"a,silicon_concurrency=4,vllm,org/m,h200_sxm,agg,1024,1024,4,{sizes},100.5,9.25"
        for sizes in ("8,8,1", "64,8,8")
    ]
    found = check("\n".join([header, *rows]) + "\n").rows
    assert found.select("gpu_count", "concurrency", "tpot_mean_ms").rows() == [
        (8, 4, 9.25),
        (None, 4, 9.25),
    ]


def test_the_sizes_of_a_disaggregated_run_are_its_decode_workers(check):
    header = "model_path,system,mode,silicon_ttft_ms,silicon_tpot_ms,prefill_num_workers,"
    header += "prefill_tp_size,decode_num_workers,decode_tp_size,decode_moe_ep_size"
    row = only(check(f"{header}\norg/m,gb200,disagg,100.5,9.25,3,2,2,8,8\n"))
    has(row, prefill_gpus=6, decode_gpus=16, gpu_count=22, tensor_parallel=8, expert_parallel=8)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ("64,1,8,8", (8, 8, 8, False)),
        ("1,16,4,4", (4, 4, 4, True)),
        ("4,4,1,16", (4, 4, 4, None)),
        ("1,8,1,8", (8, 8, 8, True)),
        ("36,1,36,1", (36, None, None, None)),
    ],
)
def test_inferencexs_sizes_are_not_multiplied(check, sizes, expected):
    row = only(check(silicon(silicon_row(sizes=sizes))))
    names = ("gpu_count", "tensor_parallel", "expert_parallel", "attention_dp")
    assert tuple(map(row.get, names)) == expected


def test_only_inferencexs_lengths_are_limits_and_no_ones_home_is_kept(check):
    theirs = only(check(silicon(silicon_row())))
    has(theirs, input_tokens=922, output_tokens=922, workload="1,024 in, 1,024 out")
    own = "source_file=/Users/someone/a.csv; silicon_concurrency=64; image=ai-dynamo/x:0.8.0"
    row = only(check(silicon(silicon_row(origin=own, model="Qwen/Qwen3-32B"))))
    has(row, input_tokens=1024, framework_version="0.5.9", caveats=[])
    assert "someone" not in row["extra"]


def test_a_run_in_several_exports_counts_once_as_the_one_that_says_most(lake, tmp_path):
    text = silicon(
        silicon_row(origin="source_file=a-gap-analysis.csv; silicon_concurrency=64", ttft=260.12),
        silicon_row(model="deepseek-ai/DeepSeek-V3"),
        silicon_row(ttft=260.12345678901236),
        silicon_row(ttft=300),
    )
    ingest(lake, write(tmp_path / "silicon_sample.csv", text))
    found = rows(lake, "select source_row, model_family from serving.results order by 1")
    assert found == [(3, "deepseek-r1"), (5, "deepseek-r1")]
    assert rows(lake, "select count(*) from serving.runs") == [(4,)]
