"""Use each part of an installed perflake once, in the current folder. .ci/wheel runs this.

It fails on a wrong answer, and on any warning that perflake's own code causes.
"""

import compileall
import json
import logging
import platform
import re
import subprocess
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

import perflake

PACKAGE = Path(perflake.__file__).parent
COMMAND = Path(sys.executable).with_name("perflake")
OWN_WARNING = re.compile(rf"(?m)^{re.escape(str(PACKAGE))}\S+ \w*Warning: .*")
GEMM_ROWS = 26_040
TARGET = "h200_sxm/vllm/0.12.0"


def run(*arguments: str) -> str:
    command = [sys.executable, "-W", "default", COMMAND, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"perflake {' '.join(arguments)}\n{done.stderr}"
    assert not OWN_WARNING.search(done.stderr), done.stderr
    return done.stdout


def rows(*arguments: str) -> list[dict[str, Any]]:
    return json.loads(run(*arguments, "--format", "json"))


def the_package() -> None:
    assert PACKAGE.is_relative_to(sys.prefix), f"{PACKAGE} is not the installed wheel"
    assert not find_spec("torch"), "torch is an extra, and nothing here may need it"
    with warnings.catch_warnings(action="error"):
        assert compileall.compile_dir(PACKAGE, quiet=1, force=True)


def the_commands() -> None:
    run("ingest")
    assert rows("sql", "select count(*) as n from kernels.gemm") == [{"n": GEMM_ROWS}]
    dtypes = ("--base-dtype", "bf16", "--to-dtype", "fp8")
    [verdict] = rows("compare", "gemm", "--base", TARGET, "--to", TARGET, *dtypes)
    assert verdict["shapes"] > 1000
    [shape] = rows(
        "estimate", "gemm", "--on", TARGET, "gemm_dtype=fp8", "m=100", "n=5000", "k=3000"
    )
    assert 0 < shape["low_ms"] < shape["latency_ms"] < shape["high_ms"]
    assert {option["hardware"] for option in rows("best", "Qwen3.8-27B")} == {"rtx_5090"}

    run("export", "all.duckdb")
    run("export", "slice.duckdb", "--where", "hardware=H200")
    for file, files in (("all.duckdb", 5), ("slice.duckdb", 1)):
        with duckdb.connect(file, read_only=True) as exported:
            counts = "select count(*), (select count(*) from lineage.files) from kernels.gemm"
            assert exported.sql(counts).fetchall() == [(GEMM_ROWS, files)]


def the_python_interface() -> None:
    with perflake.open() as connection:
        assert connection.sql("select count(*) from kernels.gemm").fetchall() == [(GEMM_ROWS,)]
    shapes = pl.DataFrame({"gemm_dtype": ["fp8"], "m": [100], "n": [5000], "k": [3000]})
    assert perflake.estimate("gemm", TARGET, shapes)["latency_ms"].item() > 0


def the_dashboard() -> None:
    from streamlit.testing.v1 import AppTest

    # Streamlit logs this of every AppTest, and says that it can be ignored.
    logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context").disabled = True
    pages = sorted(PACKAGE.glob("ui/views/[!_]*.py"))
    assert pages
    for page in pages:
        app = AppTest.from_file(PACKAGE / "ui/app.py", default_timeout=600)
        app.switch_page(f"views/{page.name}").run()
        assert not app.exception, (page.name, app.exception)
        assert app.title[0].value.lower() == page.stem, page.name


def the_definitions() -> None:
    import dagster as dg

    from perflake.pipelines.definitions import definitions

    loaded = definitions()
    dg.Definitions.validate_loadable(loaded)
    assert dg.AssetKey(["kernels", "gemm"]) in loaded.resolve_all_asset_keys()


if __name__ == "__main__":
    warnings.filterwarnings("error", module=rf"perflake\b|{re.escape(str(PACKAGE))}")
    for use in (the_package, the_commands, the_python_interface, the_dashboard, the_definitions):
        use()
        print(
            f"Python {platform.python_version()}: {use.__name__.replace('_', ' ')}: ok", flush=True
        )
