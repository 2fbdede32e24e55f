import gzip
import json

from tool_samples import INFERENCEX_ROW, vllm

from support import configure, failures, ingest, one, rows, write


def test_the_nearest_context_fills_gaps_and_lineage_says_whose_it_is(lake, tmp_path):
    configure(
        lake,
        f"""[sources.team]
        kind = "folder"
        path = "{tmp_path / "in"}"
        path_patterns = ["{{hardware}}/{{framework}}/**"]
        set = {{ precision = "bf16", hardware = "l40s" }}""",
    )
    write(tmp_path / "in/8x H200/vllm/a.json", vllm())
    sidecar = tmp_path / "in/8x H200/perflake-context.toml"
    write(sidecar, 'precision = "FP8"\nconcurrency = 4')
    report = ingest(lake, "team")
    assert not report.refusals
    setup = (
        "select hardware, gpu_count, framework, precision, concurrency, supplied from serving.runs"
    )
    supplied = ["framework", "gpu_count", "hardware", "precision"]
    assert rows(lake, setup) == [("h200_sxm", 8, "vllm", "fp8", 16, supplied)]
    by = json.loads(one(lake, "select supplied_by from lineage.files"))
    assert "perflake-context.toml" in by["precision"]
    assert "{hardware}" in by["hardware"]
    assert "the file wins" in one(lake, "select explanation from quality.findings")

    write(sidecar, 'precision = "nvfp4"')
    ingest(lake, "team")
    assert one(lake, "select precision from serving.runs") == "nvfp4"


def test_a_bad_sidecar_is_named_and_nothing_loads_without_it(lake, tmp_path):
    write(tmp_path / "in/a.json", vllm())
    write(tmp_path / "in/perflake-context.toml", "\ngpu_count = 'many'")
    assert "perflake-context.toml, line 2" in " ".join(failures(ingest(lake, tmp_path / "in")))
    assert one(lake, "select count(*) from serving.runs") == 0


def test_the_inferencex_source_reads_the_api_s_answer(lake, serve):
    body = gzip.compress(json.dumps([INFERENCEX_ROW]).encode())
    server = serve(lambda request: request.reply(200, body, Content_Encoding="gzip"))
    configure(lake, f'[sources.inferencex]\nurl = "{server.url}/api/v1/benchmarks?model=X"')
    assert not ingest(lake, "inferencex").failures
    # The source divided output by its 12 decode GPUs, and gave the power of one of 16.
    assert rows(lake, "select output_throughput_per_gpu, power_mean from serving.results") == [
        (750, 11200)
    ]
