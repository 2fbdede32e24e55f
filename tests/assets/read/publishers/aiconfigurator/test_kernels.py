import pytest

from perflake.warehouse.catalog.relations.tables import PIECES
from support import gemm_csv

FOLDER = "systems/data/h200_sxm/vllm/1.0"


@pytest.mark.parametrize("layout", ["h100_sxm/sglang/0.5", "h100_sxm/gemm/sglang/0.5"])
def test_the_folder_names_the_dataset_and_the_rest_is_a_finding(check, layout):
    found = check(gemm_csv(), f"pkg/systems/data/{layout}/gemm_perf.txt")
    assert found.rows.select("hardware", "framework", "framework_version").unique().rows() == [
        ("h100_sxm", "sglang", "0.5")
    ]
    counts = dict(found.findings["check"].value_counts().rows())
    assert counts == {"hardware_mismatch": 24, "framework_mismatch": 1, "version_mismatch": 1}


def test_other_folders_say_nothing(check):
    assert check(gemm_csv(), "data/l40s/sglang/0.5/gemm_perf.txt").rows["hardware"][0] == "h200_sxm"


def test_the_headerless_table_of_the_first_release(check):
    found = check("float16,8,2048,AUTO,plugin_93,0.0087\n", f"{FOLDER}/custom_allreduce_perf.txt")
    assert found.rows.select("num_gpus", "message_size", "implementation", "latency_ms").rows() == [
        (8, 2048, "AUTO", 0.0087)
    ]


THEIR_HEADER = "framework,version,device,op_name,kernel_source"
GEMM = ("gemm", "gemm_dtype,m,n,k,latency", "float16,64,1024,1024,0.01")
# With 400 tokens, each of 4 ranks gets 600 token-expert pairs of 100 by 928 weights a matrix.
NEMOTRON = (
    "moe",
    "moe_dtype,num_tokens,hidden_size,inter_size,topk,num_experts,moe_tp_size,moe_ep_size,distribution,latency",
    "fp8,400,100,1856,6,64,2,4,uniform,1",
)
TFLOPS_OF_A_MATRIX = 0.11136

WHOSE = pytest.mark.parametrize(
    ("header", "labels", "folder", "is_theirs"),
    [
        (THEIR_HEADER, "VLLM,0.12.0,NVIDIA H200,{},default", ".", True),
        (THEIR_HEADER, "vllm,0.12.0,NVIDIA H200,{},default", "systems/data/h200_sxm/vllm/0.12.0", True),
        (THEIR_HEADER, "vllm,0.12.0,NVIDIA H200,{},default", ".", False),
        ("framework,version,device,op_name", "vLLM,0.12.0,NVIDIA H200,{}", ".", False),
        ("framework,version,gpu,op_name,kernel_source", "vLLM,0.12.0,H200,{},mine", ".", False),
    ],
    ids=["its collector's", "in its folders", "a borrowed header", "fewer columns", "other headings"],
)  # fmt: skip


def read(check, kind, header, labels, folder):
    op, columns, cells = kind
    return check(f"{header},{columns}\n{labels.format(op)},{cells}\n", f"{folder}/{op}_perf.txt")


@WHOSE
def test_float16_means_bf16_only_in_its_own_layout(check, header, labels, folder, is_theirs):
    found = read(check, GEMM, header, labels, folder)
    assert found.rows["gemm_dtype"].item() == ("bf16" if is_theirs else "fp16")


@WHOSE
def test_only_its_own_tables_are_known_to_use_a_graph(check, header, labels, folder, is_theirs):
    found = read(check, GEMM, header, labels, folder)
    assert found.contents[PIECES]["timing_method"].item() == ("cuda_graph" if is_theirs else None)


@WHOSE
def test_only_its_own_experts_are_known_to_have_no_gate(check, header, labels, folder, is_theirs):
    found = read(check, NEMOTRON, header, labels, folder)
    assert found.rows["tflops"].item() == pytest.approx(
        TFLOPS_OF_A_MATRIX * (2 if is_theirs else 3)
    )
    assert [name for name in found.rows.columns if "matrices" in name] == []


def test_someone_elses_table_below_one_of_its_own_is_left_alone(check):
    mine = "framework,device,op_name,gemm_dtype,m,n,k,latency\nmine,H200,gemm,float16,1,2,3,0.005\n"
    found = check(gemm_csv(dtypes=("float16",)) + mine)
    assert found.rows["gemm_dtype"].to_list() == ["bf16"] * 24 + ["fp16"]


def test_a_row_of_totals_is_quarantined_and_the_table_stays_its_own(check):
    found = check(gemm_csv(dtypes=("float16",)) + "Total,,,,,,4032,73728,73728,0.5\n")
    assert found.rows["gemm_dtype"].to_list() == ["bf16"] * 24
    assert found.quarantine["source_row"].to_list() == [26]


def test_a_stated_timing_method_wins(check):
    header, labels = f"{THEIR_HEADER},timing_method", "VLLM,0.12.0,NVIDIA H200,{},default,eager"
    assert (
        read(check, GEMM, header, labels, ".").contents[PIECES]["timing_method"].item() == "eager"
    )
