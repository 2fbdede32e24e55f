import json

import publisher_samples as samples
import pytest

from support import ingest, one, rows, write


def test_a_disaggregated_runs_energy_is_that_of_both_pools(lake, tmp_path):
    pools = {"disagg": True, "is_multinode": True, "num_prefill_gpu": 16, "num_decode_gpu": 8}
    metrics = {"output_tput_per_gpu": 1000, "input_tput_per_gpu": 500, "tput_per_gpu": 666.7}
    metrics |= {"avg_power_w": 900, "joules_per_output_token": 0.8}
    row = samples.inferencex(**pools, conc=128, metrics=metrics)
    ingest(lake, write(tmp_path / "feed.json", json.dumps([row])))
    assert one(lake, "select energy_per_token from serving.results") == pytest.approx(
        24 * 900 / 8000
    )


def test_gpus_are_ranked_apart_from_systems_and_an_unknown_power_not_at_all(lake, tmp_path, cli):
    def table(*runs):
        header = "model,GPU,gpus,input tokens,output tokens,concurrency,output throughput (tok/s),power (W)"
        lines = (f"Qwen3-8B,H200,1,512,512,{users},1000,{watts}" for users, watts in runs)
        return "\n".join([header, *lines]) + "\n"

    ingest(lake, write(tmp_path / "a.csv", table((8, 600), (16, 400))), power_scope="gpus")
    ingest(lake, write(tmp_path / "b.csv", table((32, 900))), power_scope="system")
    ingest(lake, write(tmp_path / "c.csv", table((64, 100))))
    done = cli("best", "Qwen3-8B", "--by", "energy", "--format", "json")
    assert [(o["power_scope"], o["rank"], o["energy_per_token"]) for o in done.json()] == [
        ("gpus", 1, 0.4),
        ("gpus", 2, 0.6),
        ("system", 1, 0.9),
    ]
    assert "1 for want of a power, or of a power_scope" in done.err


def test_mlperfs_energy_follows_from_the_systems_power(public_lake):
    query = "select energy_per_token, power_scope from serving.results where source = 'mlperf'"
    assert sorted(rows(public_lake, query)) == [(0.1, "system"), (0.6, "system")]
