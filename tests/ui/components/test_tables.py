import csv
import io

import polars as pl

from perflake.ui.components import tables


def test_a_download_keeps_a_formula_as_text():
    saved = tables.as_csv(pl.DataFrame({"=a": ["=1+1"], "Ratio": [-1.5]})).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(saved))) == [["'=a", "Ratio"], ["'=1+1", "-1.5"]]
