"""The notebook and the examples of docs/python.md are run, so that they stay true."""

import re

import nbformat
import pytest
from model_samples import gemm_table
from nbclient import NotebookClient
from nights import upgraded

from support import ROOT, ingest, write

NOTEBOOK = ROOT / "examples/tour.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_the_notebook_is_kept_without_outputs():
    cells = code_cells(nbformat.read(NOTEBOOK, as_version=4))
    assert {(len(cell.outputs), cell.execution_count) for cell in cells} == {(0, None)}


def test_the_notebook_runs_in_jupyter_and_leaves_no_lake(tmp_path, monkeypatch):
    # Without the developer's own kernels, "python3" is the Python that runs the tests.
    for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    notebook = NotebookClient(nbformat.read(NOTEBOOK, as_version=4), startup_timeout=300).execute()
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    shown = "\n".join(one.get("text") or one.data["text/plain"] for one in outputs)
    for words in ("Published release 1", "5 runs of qwen-3.8-27b", "Estimate for", "tpot_high_ms", "usd_per_hour"):  # fmt: skip
        assert words in shown
    assert {*re.findall(r"\w+Warning", shown)} <= {"PerflakeWarning"}
    assert not (tmp_path / "lake").exists()


@pytest.mark.filterwarnings("ignore::perflake.PerflakeWarning")
def test_the_examples_of_the_docs_run_in_order(made_up, tmp_path, capsys):
    for version, slower in (("0.12.0", 1), ("0.24.0", 0.8)):
        write(
            tmp_path / f"tables/{version}.csv", gemm_table("H200", version=version, slower=slower)
        )
    ingest(made_up, tmp_path / "tables")
    write(tmp_path / "results/nights.jsonl", "".join(upgraded(range(30), users=32)))

    names = {}
    for example in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text()):
        exec(example, names)
    assert (names["options"].height, names["too_slow"].height, names["done"].failures) == (2, 1, [])
    assert {*names["upgrade"]["verdict"]} == {"faster"}
    assert {*names["changes"]["verdict"]} == {"slower"}
    assert names["curve"]["tpot_ms"].count() == 3
    assert "Serving got slower" in capsys.readouterr().out
    assert (tmp_path / "plan.html").exists()
