"""GuideLLM itself sends the load in these, which takes some seconds for each point."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import dagster as dg
import pytest
from endpoints import Delays, llama_server, tiny_model
from nights import add, upgraded

from perflake.pipelines import instance, project
from perflake.pipelines.automation import recovery
from perflake.warehouse import settings
from perflake.warehouse.storage import locks
from support import CLI, ROOT, configure, free_port, one, rows, wait_for, write

KEY = "sk-0123456789abcdef"
SHORT = ("--output-tokens", 4, "--requests", 4)


def quick(**changes):
    return Delays(ttft_s=0.02, tpot_s=0.02, **changes)


def test_known_delays_come_back_within_five_percent_and_the_key_reaches_only_the_server(
    lake, cli, serve, monkeypatch
):
    monkeypatch.setenv("CHAT_KEY", KEY)
    server = Delays(key=KEY)
    options = (
        "--concurrency",
        "1,3",
        "--input-tokens",
        500,
        "--output-tokens",
        31,
        "--requests",
        6,
    )
    setup = ("--set", "hardware=H200", "--set", "gpu_count=2", "--set", "framework_version=0.1")
    result = cli("bench", f"{serve(server).url}/v1/", *options, *setup, "--api-key-env", "CHAT_KEY", "--format", "json")  # fmt: skip
    assert result.status == 0, result.err
    assert [point["concurrency"] for point in result.json()] == [1, 3]
    for point in result.json():
        assert point["ttft_median_ms"] == pytest.approx(800, rel=0.05)
        assert point["tpot_median_ms"] == pytest.approx(40, rel=0.05)
        assert point["output_throughput"] == pytest.approx(point["concurrency"] * 31 / 2, rel=0.1)
        assert point["input_tokens"] == pytest.approx(500, abs=1)
    stated = (
        "model_family, precision, framework, framework_version, hardware, gpu_count, output_tokens"
    )
    assert rows(
        lake, f"select distinct {stated}, failed_requests, source from serving.results"
    ) == [("qwen-3-32b", "fp8", "vllm", "0.11.0", "h200_sxm", 2, 31, 0, "endpoints")]
    assert "the server says 0.11.0, and the server wins" in result.err
    assert "Concurrency 3 (2 of 2)" in result.err
    assert len({*server.loads}) == len(server.loads) == 13
    files = (path for path in lake.root.rglob("*") if path.is_file())
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []
    assert KEY not in result.out + result.err


def test_llama_cpp_is_measured_with_what_it_says_of_itself(lake, cli, tmp_path):
    with llama_server(tiny_model(tmp_path / "Tiny-Llama-F32.gguf")) as url:
        too_long = cli("bench", url, "--input-tokens", 2000)
        result = cli("bench", url, "--concurrency", 2, "--input-tokens", 256, "--output-tokens", 32)
    assert (too_long.status, "exceeds the available context size" in too_long.err) == (1, True)
    assert result.status == 0, result.err
    stated = "model, framework, precision, workload, requests, failed_requests, settings"
    assert rows(lake, f"select {stated} from serving.results") == [
        ("Tiny-Llama-F32", "llama_cpp", "fp32", "256 in, 32 out", 10, 0, {"slots": "2"})
    ]
    assert one(lake, "select framework_version is not null and 0 < tpot_median_ms from serving.results")  # fmt: skip


def test_failed_requests_are_counted_and_a_dead_point_ends_the_load(lake, cli, serve):
    server = quick(has_chat=False, fails=lambda number: number >= 4)  # The first is the warm-up.
    result = cli("bench", serve(server).url, "--concurrency", "1,2,4", *SHORT)
    assert result.status == 1
    assert "At concurrency 1, 1 of 4 requests failed, most with 500 Internal Server Error" in result.err  # fmt: skip
    assert "At concurrency 2, 4 of 4 requests failed" in result.err
    assert rows(lake, "select concurrency, requests, failed_requests from serving.runs") == [(1, 3, 1)]  # fmt: skip
    assert (one(lake, 'select "check" from quality.quarantine'), len(server.loads)) == ("failed_run", 9)  # fmt: skip


def test_a_stream_that_is_cut_off_is_a_failure_and_makes_nothing_look_faster(lake, cli, serve):
    server = quick(cuts=lambda number: number >= 2)
    result = cli("bench", serve(server).url, "--concurrency", 1, "--output-tokens", 30, "--requests", 4)  # fmt: skip
    assert (result.status, "most with a stream that was cut off" in result.err) == (1, True)
    assert rows(lake, "select requests, failed_requests, tpot_mean_ms > 8 from serving.results") == [(1, 3, True)]  # fmt: skip


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_stops_the_load_and_keeps_the_finished_points(lake, serve, number):
    server = quick()
    command = [*CLI, "bench", serve(server).url, "--concurrency", "1,2", "--output-tokens", "4"]
    # A shell's `&` has SIGINT ignored, and children inherit that.
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:  # fmt: skip
        wait_for(lambda: [*lake.endpoints.rglob("*.json")], 200, "the first point", 0.01)
        server.tpot_s = 2
        wait_for(lambda: len(server.loads) == 13, 200, "the second point")
        os.killpg(process.pid, number)  # as a terminal or a CI service does
        said = process.communicate(timeout=200)[1]
    assert (process.returncode, "The points that had finished are kept" in said) == (1, True), said
    assert "Traceback" not in said
    assert rows(lake, "select concurrency, requests from serving.runs") == [(1, 10)]
    time.sleep(1)
    assert len(server.loads) == 13


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ((), 1, "cannot be reached: [Errno 111] Connection refused. Is the server up?"),
        (("--api-key-env", "UNSET_KEY"), 1, "The variable UNSET_KEY that should hold the key is not set."),
        (("--api-key-env", KEY), 2, "expected the name of an environment variable"),
        (("--concurrency", "1,x"), 2, "takes numbers such as 1,4,16"),
        (("--concurrency", "0"), 2, "greater than or equal to 1"),
        (("--requests", 2), 2, "as many requests as the highest concurrency"),
        (("--set", "concurrency=4"), 2, "concurrency is measured"),
    ],
)  # fmt: skip
def test_what_cannot_be_measured_is_said_clearly(cli, words, status, said):
    result = cli("bench", f"http://127.0.0.1:{free_port()}", *words)
    assert (result.status, said in result.err, KEY in result.err) == (status, True, False), result.err  # fmt: skip


@pytest.mark.parametrize("url", [f"http://me:{KEY}@127.0.0.1:1", f"http://127.0.0.1:1/?key={KEY}"])
def test_an_address_with_a_secret_is_refused_before_any_run_records_it(cli, url):
    result = cli("bench", url)
    assert (result.status, KEY in result.err, Path("lake").exists()) == (2, False, False)


def test_a_scheduled_endpoint_is_measured_by_its_job_and_by_nothing_else(lake, serve, monkeypatch):
    monkeypatch.setenv("CHAT_KEY", KEY)
    server = serve(quick(key=KEY))
    load = "concurrency = [2]\nrequests = 4\noutput_tokens = 4\nset = {hardware = 'h200'}"
    configure(lake, f"[sources.bundled]\nenabled = false\n[endpoints.my-chat]\nurl = '{server.url}'\napi_key_env = 'CHAT_KEY'\nschedule = '0 2 * * *'\n{load}")  # fmt: skip
    built = project.build(lake, settings.load(lake))
    [schedule] = (one for one in built.schedules if one.name == "bench_my_chat")
    assert (schedule.cron_schedule, schedule.default_status.value) == ("0 2 * * *", "RUNNING")
    with instance.open_instance(lake) as dagster:
        assert built.resolve_job_def("materialize_all").execute_in_process(instance=dagster).success
        assert server.requests == []
        [request] = schedule.evaluate_tick(dg.build_schedule_context()).run_requests
        run = built.resolve_job_def("bench").execute_in_process(request.run_config, dagster)
        assert dagster.get_latest_materialization_event(dg.AssetKey(["endpoints", "my-chat"]))
    assert rows(lake, "select hardware, concurrency from serving.results") == [("h200_sxm", 2)]
    assert recovery._again(lake, run.dagster_run).job_name == "ingest"


def test_a_server_that_is_being_measured_gets_no_second_load(lake, cli, serve):
    server = serve(quick())
    with locks.of_endpoint(lake, server.url):
        result = cli("bench", f"{server.url}/v1")
    assert (result.status, "is being measured already" in result.err, server.requests) == (1, True, [])  # fmt: skip


def test_a_folder_that_is_called_endpoints_is_still_ingested_by_that_name(lake, cli, tmp_path):
    write(tmp_path / "endpoints/a.jsonl", "".join(upgraded(range(2))))
    assert cli("ingest", "endpoints").status == 0
    assert one(lake, "select count(*) from serving.runs") == 2


def test_the_recipe_for_ci_leads_from_a_server_through_a_bucket_to_the_gate(
    machine, serve, tmp_path
):
    recipe = (ROOT / "docs/gates.md").read_text().partition("## A recipe for CI")[2]
    common, nightly, pull_request = re.findall(r"(?s)```sh\n(.*?)```", recipe)
    add(lake := machine("earlier nights"), upgraded(range(10)))
    common = common.replace("s3://perf/lake", lake.address)

    def job(name, script, server):
        its = {
            "SERVER": serve(server).url,
            "COMMIT": "c0ffee1",
            "PERFLAKE_CACHE": str(tmp_path / name),
        }
        its["PATH"] = f"{Path(CLI[0]).parent}:{os.environ['PATH']}"
        return subprocess.run(["sh", "-ec", common + script], env=os.environ | its, capture_output=True, text=True)  # fmt: skip

    main = job("main", nightly, Delays(ttft_s=0.1, tpot_s=0.01))
    assert main.returncode == 0, main.stderr
    assert Path("trend.md").read_text().startswith("### No serving regression")
    slower = job(
        "pull request", pull_request, Delays(ttft_s=0.1, tpot_s=0.015, version="0.11.1.dev3")
    )
    assert slower.returncode == 1, slower.stderr
    assert re.search(r"median tpot \| [\d.]+ ms \| [\d.]+ ms \| \+[45]\d.*\| 1 and 3 \| slower", Path("comment.md").read_text())  # fmt: skip
