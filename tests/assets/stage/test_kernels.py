import pytest

from perflake.warehouse.errors import PerflakeError
from support import gemm_csv


def test_a_table_without_labels_takes_them_from_the_folder_or_the_user(check):
    bare = "nccl_dtype,num_gpus,message_size,kernel_source,op_name,latency\nhalf,2,1024,NCCL,all_gather,0.006\n"
    columns = ("op", "hardware", "framework", "nccl_dtype")
    assert check(bare, "systems/data/h200_sxm/nccl/2.23/nccl_perf.txt").rows.select(
        columns
    ).rows() == [("nccl", "h200_sxm", "nccl", "fp16")]
    assert check(bare, hardware="8x H100", framework="NCCL").rows["hardware"][0] == "h100_sxm"
    with pytest.raises(PerflakeError, match="--set hardware=NAME"):
        check(bare)


def test_supplied_context_never_overrides_the_file_and_says_so(check):
    found = check(gemm_csv(), hardware="h100_sxm", framework="vLLM")
    assert found.rows["hardware"].unique().to_list() == ["h200_sxm"]
    [words] = found.findings.filter(check="supplied_value_ignored")["explanation"]
    assert "hardware=h100_sxm" in words
