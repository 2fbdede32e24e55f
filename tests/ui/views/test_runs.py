import pytest
from pages import answer, said, table_with, tick, visit
from tool_samples import point

from perflake.ui.queries import runs
from perflake.ui.queries.runs import METRICS, amount
from perflake.warehouse.catalog import metrics
from perflake.warehouse.snapshot import Snapshot
from support import ingest, one, write


def figures(app):
    return table_with(app, "Figures")["Figures"].tolist()


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ({"q": "deepseek V4.1"}, 58),
        ({"q": "three-Mac"}, 10),
        ({"q": "Mac warm"}, 3),
        ({"q": "mlx 130797"}, 2),
        ({"model": "deepseek-v4.1", "device": "mi355x"}, 24),
        ({"source": "Jackten"}, 10),
    ],
)
def test_the_reference_runs_are_found(reference, filters, count):
    assert len(figures(visit(reference, "runs", **filters))) == count


def test_each_figure_stands_with_its_conditions(reference):
    rows = table_with(visit(reference, "runs", source="Jackten"), "Figures")
    conditions = dict(rows[["Figures", "Conditions"]].to_numpy().tolist())
    assert conditions["Speed of one stream 31.94 tok/s"].startswith(
        "first run, speculation: DSpark"
    )
    assert conditions["Speed of one stream 35.49 tok/s"].startswith("warm, ")
    assert conditions["TTFT 613.28 s"].startswith("fresh prompt")
    assert conditions["TTFT 1.75 s"].startswith("cached prompt")
    assert conditions["Speed of one stream 150.8 tok/s"].startswith("hosted service")


def test_a_run_has_its_own_lines_and_those_that_it_inherits(reference):
    app = tick(visit(reference, "runs", q="613.28"), "Figures", 0)
    assert answer(app).startswith(
        "DeepSeek V4.1 Flash on 3 × Apple M5 Max (MLX, mxfp4): TTFT 613.28 s."
    )
    lines = app.code[0].value
    assert "51 │       ttft: 613.28 s" in lines and "9 │   hardware: Apple M5 Max" in lines
    assert "1.75" not in lines and "Caveat: Patched MLX" in said(app)
    shared = visit(reference, "runs", run=app.query_params["run"])
    assert shared.code[0].value == lines

    hosted = tick(visit(reference, "runs", q="150.8"), "Figures", 0).code[0].value
    assert "model: DeepSeek" in hosted and "M5 Max" not in hosted


def test_a_leaderboard_s_run_has_its_row_and_its_entry_in_the_list(reference):
    lines = tick(visit(reference, "runs", q="10.64"), "Figures", 0).code[0].value
    assert "concurrency 1610.64 req/s" in lines and len(lines.splitlines()) == 3


def test_a_long_record_is_shown_whole_and_so_is_its_copy(lake, tmp_path):
    record = point("H200", 4, 10, note=list(range(200))).replace(", ", ",\n")
    ingest(lake, write(tmp_path / "a.json", record), write(tmp_path / "b.json", record + "\n"))
    app = tick(visit(lake, "runs"), "Figures", 0)
    assert one(lake, "select count(*) from serving.runs") == len(app.code) == 2
    assert all(code.value.endswith("199]}") for code in app.code)


def test_a_search_without_a_match_and_a_link_to_no_run_say_so(reference):
    assert answer(visit(reference, "runs", q="nothing like it")).startswith("None of the 78 runs")
    assert "The link names r00, which is not in this table." in said(
        visit(reference, "runs", run="r00")
    )


@pytest.mark.parametrize(
    ("value", "unit", "words"),
    [
        (613280.0, "ms", "613.28 s"),
        (440.7, "ms", "440.7 ms"),
        (100.0, "ms", "100 ms"),
        (8840.42, "tok/s", "8,840 tok/s"),
        (0.69931, "J/token", "0.699 J/token"),
    ],
)
def test_a_figure_reads_as_a_person_would_write_it(value, unit, words):
    assert amount(value, unit) == words


def test_every_metric_has_a_name():
    assert METRICS.keys() == metrics.METRICS.keys()


def test_the_download_of_every_figure_has_the_numbers_as_they_were_read(reference):
    snapshot = Snapshot.newest(reference)
    found = runs.exact_figures(snapshot, runs.matching(runs.every(snapshot), "V4.1 MI355X"))
    assert found["run_id"].n_unique() == 24 and 3827.03 in found["value"]
    assert {"file_name", "source_row", "licence", "conditions", "unit"} <= {*found.columns}
