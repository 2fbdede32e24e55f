"""The public sources, against a server that behaves as each publisher does."""

import gzip
import json
from datetime import date

import publisher_samples as samples
import pytest
from publishers import ON_THE_WEB

import perflake
from support import failures, ingest, one, rows, write

COUNTS = "select source, count(*) from serving.results group by 1"
DAYS = "select measured_on, framework_version, ttft_mean_ms > 0 from serving.results"


def asked(publishers):
    return [request.path for request in publishers.requests]


def test_one_word_brings_every_source_with_its_terms(public_lake):
    assert dict(rows(public_lake, COUNTS)) == {
        "bundled": 77,  # Token Atlas has one of its 78.
        "inferencex": 4,
        "mlperf": 2,
        "tokatlas": 1,
        "mlenergy": 1,
        "argonne": 2,
    }
    terms = "select distinct source, licence from lineage.files where source <> 'bundled'"
    assert dict(rows(public_lake, terms)) == dict.fromkeys(ON_THE_WEB) | {
        "inferencex": "Apache-2.0",
        "argonne": "BSD-3-Clause",
        "aiconfigurator": "Apache-2.0",
    }
    assert (
        one(public_lake, "select count(*) from kernels.gemm where framework_version = '0.24.0'")
        == 24
    )


def test_requests_name_perflake_and_a_second_round_downloads_no_static_file(lake, publishers):
    assert not ingest(lake, *ON_THE_WEB).failures
    agents = {request.headers["User-Agent"] for request in publishers.requests}
    assert agents == {f"perflake/{perflake.__version__}"}
    assert not [path for path in asked(publishers) if "text-to-image" in path]

    publishers.statuses.clear()
    assert ingest(lake, *ON_THE_WEB[1:]).release is None
    assert set(publishers.statuses) == {304, 404}


def test_inferencexs_models_and_workloads_come_from_the_service(lake, publishers):
    publishers.models["New Model/7"] = "new7"
    agentic = {"benchmark_type": "agentic_traces", "isl": None, "osl": None}
    publishers.runs = [
        samples.inferencex(model="new7", osl=1100),
        samples.inferencex(model="new7", scale=1.1, **agentic),
    ]
    assert not ingest(lake, "inferencex").failures
    assert [path.partition("/api/")[2] for path in asked(publishers)] == [
        "openapi.json",
        "v1/benchmarks?model=DeepSeek-R1-0528",
        "v1/benchmarks?model=GLM-5",
        "v1/benchmarks?model=New+Model%2F7",
        "v1/benchmarks/history?model=New+Model%2F7&isl=1024&osl=1100",
        "v1/benchmarks/history?model=New+Model%2F7&benchmarkType=agentic_traces",
    ]
    assert dict(rows(lake, COUNTS)) == {"inferencex": 2}


def test_without_a_list_of_models_the_known_ones_are_tried(lake, publishers):
    publishers.lists_its_models = False
    assert not ingest(lake, "inferencex").failures
    assert sorted(rows(lake, f"{DAYS} where hardware = 'b200_sxm'")) == [
        (date(2026, 1, 10), "0.5.6", None),
        (date(2026, 3, 25), "0.5.9", True),
    ]


def test_a_row_that_leaves_the_newest_runs_stays_and_is_stored_once(lake, publishers):
    publishers.runs = [samples.inferencex(), samples.inferencex(scale=1.25, hardware="h200")]
    ingest(lake, "inferencex")
    for day, scale in (("2026-04-01", 0.9), ("2026-04-02", 0.8)):
        publishers.runs[0] = samples.inferencex(day, scale)  # The history loses it too.
        assert not ingest(lake, "inferencex").failures
    assert ingest(lake, "inferencex").release is None
    assert sorted(rows(lake, f"{DAYS} where hardware = 'b200_sxm'")) == [
        (date(2026, month, day), "0.5.9", True) for month, day in ((3, 25), (4, 1), (4, 2))
    ]
    assert one(lake, "select count(*) from serving.runs where hardware = 'h200_sxm'") == 2
    current = "select distinct measured_on from serving.points where hardware = 'b200_sxm'"
    assert one(lake, current) == date(2026, 4, 2)


def test_a_saved_feed_keeps_its_history_and_its_retractions_but_takes_corrections(
    lake, tmp_path, cli
):
    def saved(*runs):
        assert not ingest(lake, write(tmp_path / "feed.json", json.dumps(runs))).failures
        return sorted(rows(lake, "select concurrency, precision from serving.results"))

    runs = [samples.inferencex(scale=conc / 64, conc=conc) for conc in (32, 48, 64)]
    saved(*runs)
    doubted = one(lake, "select run_id from serving.runs where concurrency = 32")
    assert cli("retract", doubted, "--reason", "noisy").status == 0
    assert saved(runs[2] | {"precision": "fp4"}) == [(48, "fp8"), (64, "fp4")]
    assert saved(runs[2]) == [(48, "fp8"), (64, "fp8")]


def test_a_source_that_is_down_fails_alone_keeps_its_data_and_is_not_hammered(lake, publishers):
    ingest(lake, "skypilot", "argonne")
    publishers.faults["/skypilot"] = 503
    publishers.files["/argonne"] += "\nNvidia H100 GPU,1,vLLM,org/m-7b,128,1,2.0,128.0"
    publishers.requests.clear()
    [failure] = failures(ingest(lake, "skypilot", "argonne"))
    assert "skypilot" in failure and "503 Service Unavailable" in failure
    assert len([path for path in asked(publishers) if "skypilot" in path]) == 2
    assert dict(rows(lake, COUNTS)) == {"argonne": 3}
    assert one(lake, "select count(distinct provider) from catalog.prices") == 2


def test_one_file_that_fails_does_not_hold_up_the_rest_of_its_source(lake, publishers):
    ingest(lake, "skypilot")
    publishers.faults["/skypilot/nebius"] = 500
    publishers.files["/skypilot/verda/vms.csv"] = samples.VERDA.replace("32.0", "24.0")
    [failure] = failures(ingest(lake, "skypilot"))
    assert "nebius/vms.csv" in failure
    prices = "select provider, usd_per_gpu_hour from catalog.prices where gpus = 8 and not spot"
    assert dict(rows(lake, f"{prices} and hardware = 'b200_sxm'")) == {"nebius": 5, "verda": 3}


def test_a_site_that_asks_to_slow_down_is_left_alone(lake, publishers):
    publishers.faults["/skypilot/azure"] = 429
    assert "429" in failures(ingest(lake, "skypilot"))[0]
    assert asked(publishers)[-1] == "/skypilot/azure/vms.csv"


@pytest.mark.parametrize(
    ("source", "path", "was", "now"),
    [
        ("argonne", "/argonne", "Throughput", "Output throughput"),
        ("tokatlas", "/tokatlas", "batch", "batch_size"),
        ("skypilot", "/skypilot/verda/vms.csv", "AcceleratorCount", "AcceleratorNumber"),
        ("mlenergy", "/mlenergy/tasks/gpqa.json", "num_gpus", "n_gpus"),
        ("mlperf", "/mlperf/inference_results_v6.1/main/summary.csv", "Units", "Unit"),
    ],
)
def test_a_changed_layout_is_named_and_the_last_good_data_stays(
    lake, publishers, source, path, was, now
):
    ingest(lake, source)
    publishers.files[path] = publishers.files[path].replace(was, now)
    for _ in range(2):  # The second time it is not downloaded.
        report = ingest(lake, source)
        [failure] = failures(report)
        assert f"it lacks {was}. Among its other fields are {now.replace(' ', '_')}" in failure
        assert report.release is None


def test_inferencexs_changed_layout_is_named(lake, publishers):
    publishers.runs = [{k.replace("conc", "users"): v for k, v in samples.inferencex().items()}]
    assert "it lacks conc" in failures(ingest(lake, "inferencex"))[0]


def test_a_missing_round_is_no_error_and_its_runs_stay_but_no_round_at_all_is(lake, publishers):
    ingest(lake, "mlperf")
    publishers.faults["/mlperf/inference_results_v5.1"] = 404
    assert not ingest(lake, "mlperf").failures
    assert dict(rows(lake, COUNTS)) == {"mlperf": 2}
    publishers.faults["/mlperf"] = 404
    assert "has none of its files" in failures(ingest(lake, "mlperf"))[0]


@pytest.mark.parametrize("reader", samples.SAMPLES)
def test_a_publishers_file_is_known_by_itself_and_takes_nothing_from_its_folder(
    check, tmp_path, reader
):
    [(name, text)] = samples.SAMPLES[reader].items()
    plain = check(text, f"a/cloud/{name}")
    write(tmp_path / "b/cloud/README.md", "# Results\n\nPrecision: int4\nKV cache: fp8\n")
    packed = check(gzip.compress(text.encode()), f"b/cloud/{name}.gz")
    assert packed.rows.equals(plain.rows)
    assert packed.contents.frames["lineage.files"]["credit"].item()


def test_a_feed_may_shrink_to_a_tenth_since_nothing_is_lost(lake, publishers):
    publishers.runs = [samples.inferencex(scale=conc / 64, conc=conc) for conc in range(40, 70)]
    ingest(lake, "inferencex")
    publishers.runs = [*publishers.runs[:2], samples.inferencex(scale=1.25, hardware="h200")]
    assert not ingest(lake, "inferencex").failures
    assert dict(rows(lake, COUNTS)) == {"inferencex": 31}


def test_the_newest_runs_arrive_though_no_history_does(lake, publishers):
    publishers.runs = [samples.inferencex(osl=osl) for osl in (1000, 1100, 1200, 1300)]
    publishers.faults["/api/v1/benchmarks/history"] = 504
    assert "given up part of the way" in failures(ingest(lake, "inferencex"))[-1]
    assert dict(rows(lake, COUNTS)) == {"inferencex": 4}
    assert not [path for path in asked(publishers) if "osl=1300" in path]
