"""A new alias gives the same lines other ids. What people decided about them still holds."""

from support import configure, gemm_csv, ingest, one, results_md, rows, write

ALIAS = "[aliases.hardware]\n'Acme 9' = 'h200_sxm'"


def test_a_retracted_dataset_and_its_copies_stay_out(lake, tmp_path, cli):
    table = gemm_csv(device="Acme 9")
    ingest(lake, write(tmp_path / "a.csv", table))
    id = one(lake, "select dataset_id from kernels.datasets")
    cli("retract", id, "--reason", "wrong clocks")
    configure(lake, ALIAS)
    ingest(lake, write(tmp_path / "copy.csv", table))
    assert (
        rows(lake, "select hardware, status from lineage.pieces") == [("h200_sxm", "retracted")] * 2
    )
    assert one(lake, "select count(*) from kernels.gemm") == 0

    assert cli("retract", id, "--undo").status == 0
    assert one(lake, "select count(*) from kernels.gemm") == 24


def test_a_retracted_run_stays_out_and_its_neighbours_stay_in(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "a.md", results_md(10, 20, 30).replace("H200", "Acme 9")))
    id = one(lake, "select run_id from serving.metrics where value = 20")
    cli("retract", id, "--reason", "a typo")
    configure(lake, ALIAS)
    ingest(lake)
    found = "select hardware, value from serving.runs join serving.metrics using (run_id)"
    assert sorted(rows(lake, found)) == [("h200_sxm", 10), ("h200_sxm", 30)]
