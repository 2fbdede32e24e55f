"""The public record as a newcomer meets it."""

import json

import duckdb
import publisher_samples as samples
import pytest

from support import ingest, one, write


def test_from_an_empty_lake_to_the_cheapest_set_up(lake, publishers, cli):
    done = cli("ingest", "public")
    assert (done.status, "--set" in done.err) == (0, False), done.err
    options = cli("best", "DeepSeek-R1", "--min-speed", 50, "--format", "json").json()
    # An H200 at 2 USD makes 512.123 / 1.25 tok/s, and a B200 at 4 USD makes 512.123.
    assert [(o["hardware"], o["usd_per_million_output_tokens"]) for o in options] == [
        ("h200_sxm", pytest.approx(2 / (512.123 / 1.25 * 3600) * 1e6)),
        ("b200_sxm", pytest.approx(4 / (512.123 * 3600) * 1e6)),
    ]
    said = cli("best", "DeepSeek-R1", "--min-speed", 50).out
    assert "b200_sxm at 4: verda, FIN, 8B200, on demand" in said
    assert "SemiAnalysis InferenceX (Apache-2.0); SkyPilot catalog (no licence stated)" in said

    listed = {row["source"]: row for row in cli("sources", "--format", "json").json()}
    assert {row["last_result"] for row in listed.values() if row["public"]} == {"Fresh"}
    assert (listed["aisimulate"]["rows"], listed["aiconfigurator"]["rows"]) == (25, None)


def test_sources_needs_no_lake_and_makes_none(cli, tmp_path):
    done = cli("sources")
    [line] = (line for line in done.out.splitlines() if line.startswith("skypilot"))
    assert line.split() == [
        "skypilot",
        "none",
        "stated",
        "40",
        "6",
        "*",
        "*",
        "*",
        "False",
        "Never",
        "fetched",
    ]
    assert not (tmp_path / "lake").exists()


def test_sources_says_why_one_failed_and_what_the_lake_still_has(lake, publishers, cli):
    ingest(lake, "argonne")
    publishers.faults |= {"/argonne": 404, "/simple": 404}
    ingest(lake, "argonne", "aisimulate")
    listed = {row["source"]: row for row in cli("sources", "--format", "json").json()}
    assert (listed["argonne"]["last_result"], listed["argonne"]["rows"]) == ("Fetch failed", 2)
    assert listed["aisimulate"]["last_result"] == "Fetch failed"
    assert "404 Not Found" in cli("sources").err


def test_credit_and_licence_travel_into_an_export(public_lake, cli, tmp_path):
    done = cli("export", tmp_path / "out.duckdb", "--lake", public_lake.address)
    assert "UChicago Argonne, LLC (BSD-3-Clause)" in done.err
    assert "It holds everything: any runs and prices of your own" in done.err
    with duckdb.connect(tmp_path / "out.duckdb", read_only=True) as exported:
        query = "select distinct credit, licence from serving.results where source = 'inferencex'"
        assert exported.sql(query).fetchall() == [("SemiAnalysis InferenceX", "Apache-2.0")]


def test_a_folder_with_a_public_sources_name_is_still_a_folder(lake, tmp_path, cli):
    write(tmp_path / "argonne/All_results.csv", samples.ARGONNE)
    done = cli("ingest", "argonne")
    assert (done.status, "Reading ./argonne" in done.err) == (0, True)
    assert one(lake, "select origin from lineage.files").startswith(str(tmp_path))


def test_derived_runs_do_not_crowd_out_measured_ones_and_a_cheaper_one_is_named(
    lake, tmp_path, cli
):
    history = json.dumps([samples.in_history(samples.inferencex("2026-05-01", 1.5))])
    derived = (samples.silicon_row(sizes=f"{tp},1,{tp},1", ttft=200 + tp, tpot=15) for tp in (4, 8))
    ingest(
        lake,
        write(tmp_path / "h.json", history),
        write(tmp_path / "s.csv", samples.silicon(*derived)),
    )
    done = cli("best", "DeepSeek-R1", "--price", "b200=4", "--price", "b2000=1", "--format", "json")
    assert [(o["basis"], o["throughput_from"]) for o in done.json()] == [("median", "reported")]
    # 64 requests of 922 tokens take 14.02 s each, on 4 GPUs at 4 USD an hour.
    assert "cheaper, at 1.06 USD per million output tokens: see --basis mean" in done.err
    assert "--price b2000 is not used" in done.err


def test_best_says_that_an_option_has_left_its_feed(lake, publishers, cli):
    ingest(lake, "inferencex")
    publishers.runs = publishers.runs[2:]
    ingest(lake, "inferencex")
    done = cli("best", "DeepSeek-R1", "--basis", "mean", "--format", "json")
    assert f"newest runs: {done.json()[0]['run_id']}" in done.err
