import pytest
from nights import add, day, night
from pages import answer, chart_of, drawn, said, table_with, visit
from tool_samples import point

from support import configure, ingest, one, write


def test_the_page_names_its_price_and_whose_data_it_shows(public_lake):
    app = visit(public_lake, "serving", model="deepseek-r1")
    assert "8 × H200 SXM" in answer(app) and "The price is from nebius, west" in answer(app)
    options = table_with(app, "Rank")
    assert set(options["Credit"]) == {"SemiAnalysis InferenceX"}
    assert any("SkyPilot catalog (no licence stated)" in text.value for text in app.text)
    offers = table_with(app, "Provider")
    assert {"nebius", "verda"} <= {*offers["Provider"]} and {*offers["Spot"]} == {"yes", "no"}


def test_set_ups_within_the_limits_are_counted_even_without_a_price_or_a_rank(lake, tmp_path):
    runs = point("H200", 4, 10) + point("L40S", 8, 12) + point("H100", 4, 11, gpus=None)
    others = "".join(point("H200", users, 10, tokens=(8192, 256)) for users in (1, 2))
    ingest(lake, write(tmp_path / "runs.jsonl", runs + others + point("H200", 9, 9, failed=90)))
    workload = "qwen-3-32b | 1,024 in, 1,024 out | whole requests"
    words = answer(visit(lake, "serving", workload=workload, min_speed=50, usd_h200_sxm=3.6))
    assert "1 set-up meets the limits but has no price, and may be cheaper." in words
    assert "Within the limits too, but without a GPU count: 1 more." in words
    assert words.endswith(
        "3 of the model's 6 runs: 2 of other workloads and 1 that cannot be ranked."
    )
    words = answer(visit(lake, "serving", workload=workload, by="energy"))
    assert "the limits are met by 3, which cannot be ranked without a figure for energy" in words


def test_a_price_in_the_settings_counts_at_once_as_it_does_for_the_command(lake, tmp_path):
    ingest(lake, write(tmp_path / "runs.jsonl", point("H200", 4, 10)))
    configure(lake, "[prices]\nh200 = 3.6")
    assert "$2.52 per million output tokens" in answer(visit(lake, "serving"))
    assert "has no price" in answer(visit(lake, "serving", at=1))


def test_energy_ranks_and_is_drawn(lake, tmp_path):
    """700 W for 1,000 tok/s is 0.7 J a token, and 300 W for 600 tok/s is 0.5 J."""
    table = (
        "model,gpu,gpus,input tokens,output tokens,concurrency,output tok/s,median TPOT (ms),power (W)\n"
        "Qwen3-8B,H200,1,1024,1024,10,1000,10,700\nQwen3-8B,L40S,1,1024,1024,12,600,20,300\n"
    )
    ingest(lake, write(tmp_path / "a.csv", table), power_scope="gpus")
    assert "is 1 × H200 SXM" in answer(visit(lake, "serving"))
    app = visit(lake, "serving", by="energy")
    assert "most frugal measured set-up is 1 × L40S: 0.5 J per output token for its GPUs" in answer(
        app
    )
    assert sorted(drawn(app, "pareto", "is_best")["energy_per_token"]) == [0.5, 0.7]


def test_a_source_is_ranked_by_itself(lake, tmp_path):
    ours = write(tmp_path / "ours/a.jsonl", point("L40S", 8, 30) + point("L40S", 4, 25))
    ingest(lake, ours.parent, write(tmp_path / "theirs/a.jsonl", point("H200", 64, 40)).parent)
    app = visit(lake, "serving", source=ours.parent)
    assert "is 1 × L40S" in answer(app) and "3 runs: 1 of other sources." in answer(app)
    assert table_with(app, "Rank")[["Rank", "Users"]].to_numpy().tolist() == [[1, 8], [2, 4]]
    assert drawn(app, "pareto", "is_best")["is_frontier"].to_list() == [True, True]


def test_the_frontier_follows_each_set_up_s_last_measurement(lake):
    """With TTFT 100 ms and 500 tokens, N users at a TPOT of T make N * 500 / (0.1 + 0.499 T) tok/s."""
    nights = [
        night(0, noise=0),
        night(1, 1.5, users=64, noise=0),
        night(2, 2, "0.12.0", noise=0),
        night(3, noise=0),  # The older version runs on, and does not count again.
    ]
    add(lake, nights)

    def best(**limits):
        rows = drawn(visit(lake, "serving", **limits), "by_day", "day").sort("day")
        return dict(rows["day", "output_throughput_per_gpu"].rows())

    few, many = (users * 500 / (0.1 + 0.499 * ms) for users, ms in ((16, 20), (64, 30)))  # fmt: skip
    assert best() == pytest.approx({day(0): few, day(1): many, day(2): many})
    assert best(min_speed=40) == {
        day(0): pytest.approx(few),
        day(1): pytest.approx(few),
        day(2): None,
    }
    lines = drawn(visit(lake, "serving"), "frontiers", "as_of")
    assert sorted(lines["as_of", "concurrency"].rows()) == [
        (str(day(n)), users) for n, users in ((0, 16), (1, 16), (1, 64), (2, 64))
    ]


def test_a_model_without_a_ranking_still_has_its_runs(reference):
    app = visit(reference, "serving", model="deepseek-v4.1")
    assert answer(app).startswith("None of the 48 runs of DeepSeek V4.1 can be ranked.")
    assert len(table_with(app, "Why it is not ranked")) == 48 and "Tick a run" in said(app)


def test_energy_without_a_speed_is_drawn_against_output(lake, tmp_path):
    table = (
        "model,gpu,gpus,input tokens,output tokens,output tok/s,power (W)\n"
        "Qwen3-8B,H200,1,1024,1024,1000,700\n"
    )
    ingest(lake, write(tmp_path / "a.csv", table), power_scope="gpus")
    app = visit(lake, "serving", by="energy")
    dots = chart_of(app, "pareto")[0]["layer"][-1]["encoding"]
    assert (dots["x"]["field"], dots["y"]["field"]) == (
        "output_throughput_per_gpu",
        "energy_per_token",
    )


def test_a_small_load_is_told_of_the_smaller_fleet(lake, tmp_path, cli):
    """Eight GPUs make about 1,590 tok/s each, and one alone 400."""
    ingest(lake, write(tmp_path / "a.jsonl", point("H200", 128, 10, gpus=8) + point("H200", 4, 10)))
    configure(lake, "[prices]\nh200 = 3")
    words = answer(visit(lake, "serving", load=700))
    assert "8 GPUs for your load at $24.00 an hour" in words
    assert "rank 2 carries it for the least: 2 × H200 SXM, at $6.00 an hour." in words
    printed = cli("best", "Qwen3-32B", "--load", 700, "--top", 1).out
    assert "rank 2 carries this load for the least: 2 x h200_sxm for 6.00 USD an hour" in printed
    assert "for the least" not in answer(visit(lake, "serving", load=12_000))


def test_a_ranked_run_keeps_its_caveat_and_its_speculation(lake, tmp_path, cli):
    report = """
    perflake_report: 1
    setup: {model: Qwen3-32B, hardware: H200, gpu_count: 1, input_tokens: 512, output_tokens: 512}
    runs:
      - {concurrency: 1, speculation: eagle, caveats: [A patched build.], figures: {tpot: 5 ms, ttft: 90 ms}}
    """
    ingest(lake, write(tmp_path / "a.yaml", report))
    caveat = f"Caveat on {one(lake, 'select run_id from serving.runs')}: A patched build."
    app = visit(lake, "serving")
    assert "90 ms to the first token, 200 tok/s per user with speculation" in answer(app)
    assert caveat in said(app) and caveat in cli("best", "Qwen3-32B").out
