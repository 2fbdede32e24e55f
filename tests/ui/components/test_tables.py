import csv
import io

import polars as pl
from pages import said, table_with, visit

from perflake.ui.components import tables
from support import ingest, write


def test_a_download_keeps_a_formula_as_text():
    saved = tables.as_csv(pl.DataFrame({"=a": ["=1+1"], "Ratio": [-1.5]})).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(saved))) == [["'=a", "Ratio"], ["'=1+1", "-1.5"]]


def test_a_long_table_is_sorted_before_it_is_cut_and_says_so(lake, tmp_path):
    runs = "".join(f"Model-{n:04},H100,{n + 1}\n" for n in range(1200))
    ingest(lake, write(tmp_path / "a.csv", "model,gpu,output tok/s\n" + runs))
    assert "The first 1,000 of 1,200 rows, by model and device." in said(visit(lake, "runs"))
    app = visit(lake, "runs", run_by="-model_family")
    figures = table_with(app, "Figures")["Figures"]
    assert (len(figures), figures[0]) == (1000, "Output 1,200 tok/s")
    assert "The first 1,000 of 1,200 rows, by Model ↓." in said(app)
