import json

from pages import visit


def test_a_column_of_any_type_is_shown(lake):
    query = "select 1 a, 'x' b, 1.5::double c, true d, date '2025-01-01' e, [1] f, null g"
    table = visit(lake, "sql", q=query).dataframe[-1]
    configured = json.loads(table.proto.columns)
    assert [name for name in table.value if not configured[name].get("hidden")] == [*"abcdefg"]
