import json

from loaded import has, only
from publisher_samples import MLPERF_CSV, mlperf

from support import ingest, rows, write


def test_the_csvs_row_of_watts_is_the_power_of_the_result_above_it(check):
    row = only(check(MLPERF_CSV))
    has(row, gpu_count=16, output_throughput=40_000, power_mean=24_000, power_scope="system")
    assert row["settings"] == {"division": "closed", "platform": "box9", "round": "v6.1"}


def test_a_virtual_machines_gpu_is_the_same_device(check):
    row = only(check(json.dumps([mlperf(Accelerator="Virtualized NVIDIA H200-SXM-141GB")])))
    assert (row["hardware"], row["settings"]["virtualised"]) == ("h200_sxm", "true")


def test_a_result_under_both_targets_of_accuracy_counts_once(lake, tmp_path):
    strict = "llama2-70b-99.9"
    entries = [mlperf(), mlperf(strict), mlperf(strict, Scenario="Server"), mlperf(version="v6.0")]
    ingest(lake, write(tmp_path / "summary_results.json", json.dumps(entries)))
    counts = "select count(*), count(duplicate_of), min(extra ->> 'ID') from serving.runs"
    assert rows(lake, counts) == [(4, 1, "5.1-0900")]
