import json

from pages import said, visit


def test_a_column_of_any_type_is_shown(lake):
    query = "select 1 a, 'x' b, 1.5::double c, true d, date '2025-01-01' e, [1] f, null g"
    table = visit(lake, "sql", q=query).dataframe[-1]
    configured = json.loads(table.proto.columns)
    assert [name for name in table.value if not configured[name].get("hidden")] == [*"abcdefg"]


def test_a_query_that_runs_out_of_memory_is_told_what_to_do(lake):
    app = visit(lake, "sql", q="select list(range) from range(300000000)")
    assert "Narrow it" in said(app) and "Out of Memory Error" not in said(app)
