import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from perflake.warehouse import ids
from perflake.warehouse.labels import LABEL

SCHEMA = {"dtype": pl.String, "m": pl.Int64, "latency_ms": pl.Float64}
row = st.tuples(
    st.sampled_from([None, "", "bf16", "fp8"]),
    st.none() | st.integers(0, 9),
    st.none() | st.integers(0, 20).map(lambda n: n / 1000),
)
table = st.lists(row, min_size=1, max_size=3)


def fingerprint(rows, **types):
    frame = pl.DataFrame(rows, schema=SCHEMA, orient="row").cast(types)
    return ids.rows_fingerprint(ids.row_hashes(frame, frame.columns))


@given(table, row, st.integers(0, 2))
def test_a_fingerprint_changes_with_any_cell_and_not_with_order(rows, other, column):
    changed = [(*rows[0][:column], other[column], *rows[0][column + 1 :]), *rows[1:]]
    assert (fingerprint(changed) == fingerprint(rows)) == (changed == rows)
    assert fingerprint(rows[::-1], dtype=LABEL) == fingerprint(rows)
    assert fingerprint(rows + rows[:1]) != fingerprint(rows)


def test_a_spreadsheets_15_digits_are_the_same_number():
    full, rounded, other = (
        fingerprint([("fp8", 1, x)]) for x in (7.437620374891494, 7.43762037489149, 7.43763)
    )
    assert full == rounded != other


def test_stored_identifiers_never_change():
    assert ids.file_id("source", "name", "00") == "f1e6c6b39bbdd2d24"
    assert ids.dataset_id("source", "gemm", "h200_sxm", "vllm", "1", None) == "dd4c419f2cbb7536f"
    assert fingerprint([("fp8", 1, 0.25), (None, 0, None)]) == "2c2d2a9827a797ba"
