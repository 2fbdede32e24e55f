import pytest
from kernel_samples import swept

from perflake.warehouse.errors import PerflakeError
from support import gemm_csv, ingest, one, rows, scaled, write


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


def dated(version, day, **options):
    header, *lines = gemm_csv(version, **options).splitlines()
    return "\n".join([f"{header},Date", *(f"{line},{day}" for line in lines), ""])


def test_a_dataset_has_the_day_that_its_rows_its_sweep_or_the_user_give(lake, tmp_path):
    ingest(
        lake, write(tmp_path / "1.csv", dated("1", "2026-01-05 10:00")), measured_on="2020-01-01"
    )
    ingest(lake, write(tmp_path / "2.csv", gemm_csv("2")), measured_on="2026-02-06")
    ingest(lake, write(tmp_path / "3.jsonl", swept()))
    ingest(lake, write(tmp_path / "4.csv", dated("4", "01/02/2026")))
    days = rows(lake, "select measured_on::text from kernels.datasets order by framework_version")
    assert days == [("2026-01-05",), ("2026-02-06",), ("2026-03-01",), (None,)]
    assert one(lake, """select count(*) from quality.findings where "check" = 'ambiguous_date'""") == 1  # fmt: skip


def test_a_dataset_without_a_day_takes_that_of_upstream_s_notes(lake, tmp_path):
    folder = tmp_path / "in/systems/data/h200_sxm/gemm/vllm/0.12.0"
    write(folder / "gemm_perf.txt", gemm_csv())
    write(folder / "collection_meta.yaml", "schema_version: 1\ntables:\n  gemm_perf:\n    status: complete\n    collected_at: '2026-08-09'\n")  # fmt: skip
    ingest(lake, tmp_path / "in")
    assert one(lake, "select measured_on::text from kernels.datasets") == "2026-08-09"


def test_a_date_is_no_part_of_a_shape(lake, tmp_path):
    ingest(lake, write(tmp_path / "1.csv", dated("1", "2026-01-05")))
    ingest(lake, write(tmp_path / "2.csv", dated("2", "2026-02-05", latency=scaled(2))))
    assert rows(lake, "select shapes, verdict from kernels.comparisons") == [(24, "slower")]


def test_a_table_with_a_column_called_op_can_be_checked(check):
    found = check(dated("1", "matmul").replace(",Date", ",op"))
    assert found.rows.select("op", "upstream_op").unique().rows() == [("gemm", "matmul")]
