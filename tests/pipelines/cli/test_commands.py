import csv
import io
import subprocess
import sys

import pytest

from support import bundled, gemm_csv, ingest, one, results_md, write


def test_formats(reference, cli):
    query = (
        "select 1.5::double as a, null as b, ['x'] as c, date '2026-01-02' as d, 'nan'::double as a"
    )
    run = lambda format: cli("--lake", reference.root, "sql", query, "--format", format)  # noqa: E731
    assert run("json").json() == [{"a": 1.5, "b": None, "c": ["x"], "d": "2026-01-02", "a_": None}]
    assert run("csv").out == 'a,b,c,d,a\n1.5,,"[""x""]",2026-01-02,nan\n'
    assert run("table").out.splitlines()[2].split() == ["1.5", "NULL", "x", "2026-01-02", "nan"]
    assert cli("sql", "select 1 where false", "--format", "json").json() == []


def test_a_table_says_when_it_leaves_rows_out(reference, cli):
    result = cli("sql", "from range(25000)", "--lake", reference.root)
    assert (len(result.out.splitlines()), "first 1,000 rows" in result.err) == (1002, True)
    assert (
        len(cli("sql", "from range(25000)", "--lake", reference.root, "--format", "json").json())
        == 25_000
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["sql", "select 1", "--lake", "nowhere"], 1, "There is no lake at"),
        (["sql", "select nothing"], 1, "nothing"),
        (["sql"], 2, "Missing argument"),
        (["sql", "select 1", "--format", "xml"], 2, "xml"),
        (["ingest", "--set", "colour=red"], 2, "colour: is not a known key"),
        (["ingest", "--set", "hardware"], 2, "KEY=VALUE"),
        (["check", "absent.csv"], 1, "absent.csv: No such file"),
        (["trace", "f0", 1], 1, "has no file 'f0'"),
    ],
)
def test_errors_go_to_stderr_with_the_right_status(lake, cli, arguments, status, words):
    result = cli(*arguments)
    assert (result.status, result.out) == (status, "")
    assert words in result.err


def test_a_sources_text_stays_text(lake, tmp_path, cli):
    model = "=cmd|' /C calc'!A0 [red]x[/] \x1b]0;title\x07'); drop table serving.runs; --"
    ingest(lake, write(tmp_path / "it's.csv", f'model,gpu,tok/s\n"{model}",H100,5\n'))
    query = ("sql", "select model, -5 as number from serving.runs", "--format")
    assert cli(*query, "json").json()[0]["model"] == model
    assert list(csv.reader(io.StringIO(cli(*query, "csv").out)))[1] == [f"'{model}", "-5"]
    assert "[red]x[/] \\x1b]0;title\\x07" in cli(*query, "table").out


def test_trace_gives_the_exact_line(reference, cli):
    spike = "from kernels.context_attention where len(flags) > 0"
    file_id, row = (
        one(reference, f"select {column} {spike}") for column in ("file_id", "source_row")
    )
    [found] = cli("trace", file_id, row, "--lake", reference.root, "--format", "json").json()
    assert found["line"] == bundled(found["name"]).decode().splitlines()[row - 1]
    assert (found["release"], found["licence"]) == (1, "Apache-2.0")
    assert found["problems"][0].startswith("spike (warning): 0.185 ms")
    assert "has rows 1 to 15595" in cli("trace", file_id, 99_999, "--lake", reference.root).err


def test_trace_gives_the_shared_lines_that_a_run_took_its_set_up_from(lake, tmp_path, cli):
    lines = [
        "perflake_report: 1",
        "setup:",
        "  model: Qwen3-32B",
        "  concurrency: 1",
        "runs:",
        "  - concurrency: 8",
        "    figures:",
        "      ttft: 120 ms",
        "  - figures: {ttft: 80 ms}",
    ]
    ingest(lake, write(tmp_path / "report.yaml", "\n".join(lines)))
    [found] = cli("trace", "report.yaml", 6, "--format", "json").json()
    assert (found["line"], found["other_rows"]) == (lines[5], [3, 7, 8])
    assert found["other_lines"] == [lines[2], *lines[6:8]]


def test_check_prints_rows_and_problems_and_writes_nothing(tmp_path, cli):
    file = write(tmp_path / "runs.md", results_md(10, "OOM"))
    result = cli("check", file, "--set", "concurrency=8", "--format", "json")
    assert [(r["unspecified_throughput"], r["concurrency"]) for r in result.json()] == [(10, 8)]
    assert "wrong_type (error) at line 4: tok/s is 'OOM'" in result.err
    assert (result.status, list(tmp_path.iterdir())) == (0, [file])


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"polars", "duckdb"}),
        (["sql", "select 1"], {"polars", "pandas", "pyarrow", "deltalake"}),
        (["check", "gemm.csv"], set()),
    ],
)
def test_light_commands_import_nothing_heavy(reference, tmp_path, arguments, unwanted):
    write(tmp_path / "gemm.csv", gemm_csv())
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "perflake.pipelines.cli",
        "--lake",
        reference.root,
    ]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"dagster", "great_expectations", *unwanted}
