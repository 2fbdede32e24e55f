from pages import said, table_with, tick, visit

from support import gemm_csv, gemm_ms, ingest, write


def test_the_largest_changes_are_not_cut_off(lake, tmp_path):
    sizes, factors = range(1, 301), {300: 3, 299: 0.5}
    ingest(lake, path := write(tmp_path / "a.csv", gemm_csv(ms=sizes)))
    revised = gemm_csv(ms=sizes, latency=lambda _, m, n, k: factors.get(m, 1.01) * gemm_ms(m, n, k))
    ingest(lake, write(path, revised))
    app = tick(visit(lake, "history"), "Rows before", 0)
    ratios = table_with(app, "Ratio")["Ratio"].round(2).tolist()
    assert ratios[:9] == [3] * 4 + [0.5] * 4 + [1.01]
    assert "The first 1,000 of 1,200 rows, the largest change first." in said(app)
