"""Short ways to ask what the `check` fixture loaded from a file of serving results."""

from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS, RUNS


def only(found):
    [row] = found.rows.to_dicts()
    return row


def has(row, **expected):
    actual = {key: row.get(key) for key in expected}
    assert actual == expected, f"{actual} is not {expected}"


def figures(found, *setup):
    rows = found.contents[RUN_METRICS].join(found.contents[RUNS], on="run_id")
    return set(rows.select(*setup, "metric", "stat", "value").rows())


def claims(found):
    return found.contents[CLAIMS].select("metric", "stat", "value").rows()
