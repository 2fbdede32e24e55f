import pytest
from tool_samples import CONSOLE, point, vllm

from perflake.warehouse.catalog.models import family
from perflake.warehouse.storage.lake import Lake
from support import configure, ingest, one, results_md, rows, write

POINTS = {
    "fast": point("H200", 4, tpot_ms=10),
    "full": point("H200", 64, tpot_ms=40, ttft_ms=900),
    "beaten": point("H200", 8, tpot_ms=25, gpus=2),
    "cheap": point("L40S", 8, tpot_ms=30, tokens=(1000, 1000)),
    "longer": point("H200", 128, tpot_ms=9, tokens=(8192, 1024)),
    "broken": point("H200", 512, tpot_ms=9, failed=50),
    "unnamed": results_md(99_999, model="Qwen3 32B"),
}
KEY = "qwen-3-32b | 1,024 in, 1,024 out | whole requests"


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    lake = Lake.create(folder / "lake")
    configure(lake, "[prices]\nH200 = 3.6\nl40s = 0.36")
    for name, text in POINTS.items():
        write(folder / "in" / name, text)
    assert not ingest(lake, folder / "in").failures
    return lake


def names(lake, relation):
    query = f"select name from {relation} join lineage.files using (file_id)"
    return [
        name
        for (name,) in rows(
            lake, f"{query} where comparability_key = '{KEY}' order by ttft_ms, user_speed"
        )
    ]


def test_the_frontier_mixes_no_keys_and_leaves_out_errors(measured):
    assert names(measured, "serving.pareto") == ["fast", "full"]
    assert names(measured, "serving.points") == ["cheap", "beaten", "fast", "full"]
    assert one(measured, "select count(*) from serving.points") == 5


def test_the_best_option_is_the_cheapest_within_the_limits(measured, cli):
    def best(*options):
        found = cli("best", "Qwen3 32B", *options, "--lake", measured.root, "--format", "json")
        return [row for row in found.json() if row["comparability_key"] == KEY]

    assert [row["concurrency"] for row in best()] == [8, 64, 4]
    assert [row["concurrency"] for row in best("--price", "L40S=1")] == [64, 8, 4]
    [fast] = best("--min-speed", 50, "--max-ttft-ms", 100, "--load", 1000)
    throughput = 4 * 1024 / 10.33
    assert fast["usd_per_million_output_tokens"] == pytest.approx(1000 / throughput)
    assert fast["usd_per_million_tokens"] == pytest.approx(500 / throughput)
    assert (fast["gpus_needed"], fast["usd_per_hour"]) == (3, pytest.approx(10.8))
    assert best("--basis", "p99") == []
    assert names(measured, "serving.best(100, 50, null)") == ["fast"]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("cheap", "Comparable. Both are qwen-3-32b"),
        ("cheap", "hardware (h200_sxm against l40s)"),
        ("longer", "Not comparable. The workload differs: 1,024 in, 1,024 out against 8,192 in"),
        ("broken", "50 of 150 requests failed"),
        ("unnamed", "does not say whose tokens its tok/s counts"),
    ],
)
def test_any_two_runs_are_compared_in_words(measured, cli, other, words):
    ids = dict(rows(measured, "select file_name, run_id from serving.results"))
    assert words in cli("comparable", ids["fast"], ids[other], "--lake", measured.root).out


def test_repeats_stand_as_their_median_and_a_missing_throughput_is_derived(lake, tmp_path):
    repeats = [point("H200", 4, tpot_ms=ms) for ms in (10, 30, 11)]
    table = "model,gpu,isl,osl,users,TTFT (ms),TPOT (ms)\nm,2x H200,100,101,10,1000,10\n"
    ingest(lake, write(tmp_path / "a", "".join(repeats)), write(tmp_path / "b", table))
    columns = "repeats, round(user_speed), throughput_from, basis"
    assert rows(lake, f"select {columns} from serving.points order by 1") == [
        (1, 100, "latencies", "unstated"),
        (3, 91, "reported", "median"),
    ]
    assert (
        one(lake, "select output_throughput_per_gpu from serving.points where model = 'm'") == 252.5
    )


def test_a_run_s_json_and_its_console_block_count_once(lake, tmp_path):
    write(tmp_path / "in/a.log", CONSOLE)
    write(tmp_path / "in/b.json", vllm())
    write(tmp_path / "in/c.json", vllm(mean_ttft_ms=152.9))
    ingest(lake, tmp_path / "in")
    assert one(lake, "select count(*) from serving.runs") == 3
    assert rows(lake, "select file_name from serving.results order by 1") == [
        ("b.json",),
        ("c.json",),
    ]


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("gemma-4-26b-a4b", ["nvidia/Gemma-4-26B-A4B-NVFP4", "Gemma 4 26B A4B"]),
        (
            "llama-3.1-8b",
            [
                "Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf",
                "llama3.1:8b",
                "llama-3.1-8b.Q8_0.gguf",
                "llama3_1-8b",
            ],
        ),
        ("minimax-m2.5", ["/models/models--MiniMaxAI--MiniMax-M2.5/snapshots/f71/", "minimaxm2.5"]),
        ("deepseek-r1-distill-qwen-32b", ["deepseek-ai/DeepSeek-R1-Distill-Qwen-32B"]),
    ],
)
def test_spellings_of_a_model_meet_in_its_family(expected, spellings):
    assert {family(name) for name in spellings} == {expected}
