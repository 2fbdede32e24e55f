import pytest

from perflake.warehouse.analysis import regressions
from perflake.warehouse.catalog.relations.tables import COMPARISONS
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.snapshot import Snapshot
from support import configure, gemm_csv, gemm_ms, ingest, one, rows, scaled, write


def test_a_warning_goes_with_the_file_that_caused_it(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "old", gemm_csv("1")), timing_method="cuda_graph")
    ingest(lake, write(tmp_path / "plain", gemm_csv("2")))
    slow = gemm_csv("2", latency=scaled(3))
    ingest(lake, write(tmp_path / "eager", slow), timing_method="eager")
    found = "select verdict, warning from kernels.comparisons"
    [(verdict, warning)] = rows(lake, found)
    assert verdict == "slower" and "(cuda_graph against eager" in warning

    cause = one(lake, "select file_id from lineage.files where name = 'eager'")
    cli("retract", cause, "--reason", "wrong harness")
    assert rows(lake, found) == [("same", None)]
    assert rows(lake, "from kernels.regressions") == []


def test_the_warning_of_relabelled_rows_goes_with_the_copy(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "old", gemm_csv("1")), write(tmp_path / "copy", gemm_csv("2")))
    warned = "select count(*) from quality.findings where \"check\" = 'same_rows_other_label'"
    assert (one(lake, warned), one(lake, "select count(*) from kernels.comparisons")) == (2, 1)
    cause = one(lake, "select file_id from lineage.files where name = 'copy'")
    cli("retract", cause, "--reason", "a copy")
    assert (one(lake, warned), one(lake, "select count(*) from kernels.comparisons")) == (0, 0)


def test_other_rows_left_out_repeat_the_comparison_though_they_are_as_many(lake, tmp_path):
    """One row is too fast only for a low compute peak, and another only for a low bandwidth."""

    def latency(dtype, m, n, k):
        fast = {(512, 4096, 4096): 0.05, (16, 4096, 4096): 0.02}
        return fast.get((m, n, k), 100 * gemm_ms(m, n, k))

    write(tmp_path / "in/1", gemm_csv("1", device="rig", latency=scaled(100)))
    write(tmp_path / "in/2", gemm_csv("2", device="rig", latency=latency))
    left_out, inputs = [], []
    for tflops, bandwidth in ((200, 100_000), (100_000, 1000)):
        device = f"bf16_tflops = {tflops}\nbandwidth_gb_s = {bandwidth}\ncache_mb = 1"
        configure(lake, f"[hardware.rig]\n{device}")
        ingest(lake, tmp_path / "in", force=True)
        left_out.append(
            one(lake, "select source_row from quality.findings where severity = 'error'")
        )
        inputs.append(one(lake, "select inputs from kernels.comparisons"))
    assert left_out == [25, 20]
    assert inputs[0] != inputs[1]


def test_rows_are_reused_until_the_method_s_version_changes(lake, tmp_path, monkeypatch):
    ingest(lake, write(tmp_path / "1", gemm_csv("1")), write(tmp_path / "2", gemm_csv("2")))
    snapshot = Snapshot.open(lake.root)
    for part in lake.tables.joinpath("kernels/gemm").glob("*.parquet"):
        part.unlink()
    assert snapshot[COMPARISONS].height == 1
    assert regressions.comparisons(snapshot).equals(snapshot[COMPARISONS])
    monkeypatch.setattr(regressions, "VERSION", regressions.VERSION + 1)
    with pytest.raises(PerflakeError, match="parquet is missing"):
        regressions.comparisons(snapshot)
