"""What holds for every public function."""

import inspect
import math
import subprocess
import sys

import pytest
import typer

import perflake
from perflake import PerflakeError, UsageError
from perflake.pipelines.cli import app

REQUIRED = {
    "ingest": {},
    "best": {"model": "Qwen3-32B"},
    "compare": {"op": "gemm", "base": "h200/vllm/1", "to": "h200/vllm/2"},
    "explain": {"model": "Llama-3.1-8B", "on": "h200/vllm"},
    "predict": {"setups": [{"model": "m", "hardware": "h", "framework": "f", "gpus": 1, "concurrency": 1, "input_tokens": 1, "output_tokens": 1}]},
    "plan": {"model": "Llama-3.1-8B", "input_tokens": 100, "output_tokens": 100, "hardware": "h200", "precision": "bf16"},
    "trend": {},
}  # fmt: skip


def call(name, **arguments):
    return getattr(perflake, name)(**REQUIRED[name] | arguments)


@pytest.mark.parametrize("name", REQUIRED)
def test_each_option_of_a_command_is_a_documented_keyword_with_its_default(name):
    function, command = getattr(perflake, name), typer.main.get_command(app).commands[name]
    options = {one.opts[0].lstrip("-").replace("-", "_"): one for one in command.params}
    parameters = inspect.signature(function).parameters
    assert [one for one in parameters if one != "progress"] == [one for one in options if one != "format"]  # fmt: skip
    for key, parameter in parameters.items():
        assert f"    {key}: " in function.__doc__
        if key in options and parameter.default is not parameter.empty:
            assert parameter.default == options[key].default


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("best", {"model": None}, "model must be str"),
        ("best", {"min_speed": -1}, "min_speed must be 0 or more"),
        ("best", {"max_ttft_ms": math.nan}, "but is nan"),
        ("best", {"load": math.inf}, "load must be from 0 to"),
        ("best", {"top": 0}, "top must be 1 or more"),
        ("best", {"top": 2.5}, "top must be int"),
        ("best", {"top": True}, "top must be int"),
        ("best", {"by": "speed"}, "'cost', 'energy'"),
        ("best", {"basis": "p42"}, "must be one of"),
        ("best", {"price": {"h200": 0}}, "a price above 0"),
        ("best", {"price": {"h200": math.nan}}, "a price above 0"),
        ("best", {"price": {"h200": True}}, "a price above 0"),
        ("best", {"price": "h200"}, "Expected KEY=VALUE, but got 'h200'"),
        ("best", {"lake": 7}, "lake must be"),
        ("compare", {"threshold": 5}, "from 0 to 0.99"),
        ("compare", {"threshold": math.nan}, "from 0 to 0.99"),
        ("compare", {"show": "all"}, "show must be"),
        ("compare", {"to": None}, "Give --to TARGET"),
        ("compare", {"base": {"hardware": "h200"}}, "is no target"),
        ("compare", {"base": []}, "is no target"),
        ("compare", {"where": {"hardware": "h200"}}, "Only `compare serving`"),
        ("compare", {"op": "serving", "base_dtype": "fp8"}, "Serving has no dtypes"),
        ("explain", {"tp": 0}, "from 1 to 1,024"),
        ("explain", {"tp": None}, "tp must be int"),
        ("explain", {"attention_dp": "false"}, "must be bool"),
        ("explain", {"on": ""}, "is no target"),
        ("predict", {"setups": 5}, "no path and no table"),
        ("predict", {"setups": [{"model": "m"}]}, "needs the columns"),
        ("predict", {"setups": [{"model": object()}]}, "holds Python objects"),
        ("plan", {"input_tokens": 0}, "input_tokens must be from 1"),
        ("plan", {"requests_per_s": 0}, "must be above 0"),
        ("plan", {"hardware": [200]}, "hardware must be"),
        ("plan", {"report": "no/plan.html"}, "there is no folder"),
        ("trend", {"since": "March"}, "since must be a date"),
        ("trend", {"since": 20260301}, "since must be"),
        ("trend", {"model": "a", "where": {"model": "b"}}, "given twice"),
        ("trend", {"where": {"hardware": ["h100", "h200"]}}, "takes one value"),
        ("trend", {"reason": "fine"}, "goes with --acknowledge"),
        ("trend", {"acknowledge": "all", "reason": "fine", "at": 1}, "one kind of decision"),
        ("ingest", {"set": {"gpu_count": 0}}, "gpu_count"),
        ("ingest", {"override": {"colour": "red"}}, "colour"),
    ],
)
def test_a_bad_argument_is_a_usage_error(made_up, name, arguments, words):
    with pytest.raises(UsageError, match=words):
        call(name, **arguments)


def test_an_empty_list_of_sources_is_not_taken_for_the_bundled_ones(tmp_path):
    with pytest.raises(UsageError, match="is empty"):
        perflake.ingest([])
    assert not (tmp_path / "lake").exists()


@pytest.mark.parametrize("name", [name for name in REQUIRED if name != "ingest"])
def test_a_missing_lake_or_release_is_an_error(made_up, name):
    with pytest.raises(PerflakeError, match="There is no lake at"):
        call(name, lake="elsewhere")
    with pytest.raises(PerflakeError, match="There is no release 9"):
        call(name, at=9)


def test_what_the_file_system_refuses_is_an_error(made_up, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PerflakeError, match="No such file"):
        perflake.predict("setups.csv")
    with pytest.raises(PerflakeError, match="Is a directory"):
        call("plan", report=tmp_path)
    with pytest.raises(PerflakeError, match="Not a directory"):
        perflake.ingest(lake=tmp_path / "file/lake")


def imported_by(code):
    script = f"import sys, perflake; {code}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)  # fmt: skip
    return {*done.stdout.split()}


def test_importing_perflake_imports_no_library():
    heavy = {"polars", "duckdb", "dagster", "numpy", "pydantic", "typer"}
    assert imported_by("perflake.PerflakeError, dir(perflake)") & heavy == set()


def test_only_running_an_ingest_imports_dagster():
    assert imported_by("from perflake import *") & {"polars", "dagster", "typer"} == {"polars"}


def test_every_name_is_listed_and_a_misspelt_one_is_missing():
    assert {*perflake.__all__} <= {*dir(perflake)}
    assert not hasattr(perflake, "bets")
