import polars as pl
import pytest

from perflake.validations.releases.expectations import evaluate
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FILES, PIECES
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import Candidate
from support import failures, gemm_csv, ingest, one, results_md, rows, scaled, write


@pytest.mark.parametrize(
    ("table", "damage", "broken"),
    [
        (FILES, lambda f: f, set()),
        (FILES, lambda f: f.with_columns(pl.col("rows_in") + 1), {"rows_accounted_for"}),
        (
            PIECES,
            lambda f: f.with_columns(pl.col("row_count") - 1),
            {"rows_accounted_for", "rows_stored"},
        ),
        (RUNS, lambda f: f.with_columns(run_id=pl.lit("r")), {"references_resolve", "ids_unique"}),
    ],
    ids=["sound", "lost row", "short part", "wrong ids"],
)
def test_a_broken_candidate_is_blocked(reference, table, damage, broken):
    release = manifests.newest(reference)
    contents = Contents.of(reference, release)
    damaged = contents.replace(table, damage(contents[table]))
    results = evaluate(Candidate(release, contents, damaged, release.tables), lambda source: True)
    assert {result.expectation.name for result in results if result.blocks} == broken


@pytest.mark.parametrize(
    ("before", "after", "expectation"),
    [
        (gemm_csv(), gemm_csv(ms=[16]), "no_sudden_loss"),
        (gemm_csv(), gemm_csv(latency=scaled(-1)), "no_sudden_loss"),
        (results_md(*range(1, 31)), results_md(1, 2), "no_sudden_loss"),
        (gemm_csv(), gemm_csv(latency=scaled(1000)), "no_change_of_unit"),
    ],
    ids=["shapes", "all quarantined", "runs", "unit"],
)
def test_a_rejected_candidate_leaves_the_release_and_can_be_queried(
    lake, tmp_path, before, after, expectation
):
    ingest(lake, write(tmp_path / "data", before))
    report = ingest(lake, write(tmp_path / "data", after))
    assert report.release is None
    assert "ingest it again with --force" in failures(report)[0]
    assert one(lake, "select max(release) from lineage.releases") == 1
    failed = "select expectation, release from quality.expectations where blocking and not success"
    assert rows(lake, failed) == [(expectation, None)]
    assert ingest(lake, tmp_path / "data", force=True).release.number == 2


def test_dropping_repeats_is_no_loss(lake, tmp_path):
    ingest(lake, write(tmp_path / "data", gemm_csv() * 5))
    assert ingest(lake, write(tmp_path / "data", gemm_csv())).release
    assert one(lake, "select count(*) from kernels.gemm") == 24


def test_one_sources_loss_does_not_hold_back_another(lake, tmp_path):
    ingest(lake, write(tmp_path / "a", gemm_csv()))
    report = ingest(
        lake, write(tmp_path / "a", gemm_csv(ms=[16])), write(tmp_path / "b", results_md(7))
    )
    assert report.failures
    assert one(lake, "select count(*) from kernels.gemm") == 24
    assert one(lake, "select count(*) from serving.runs") == 1


def test_an_odd_distribution_warns_and_publishes(lake, tmp_path):
    assert ingest(lake, write(tmp_path / "a", gemm_csv(latency=scaled(1e6)))).release
    failed = "select expectation, blocking from quality.expectations where not success"
    assert rows(lake, failed) == [("latencies_plausible", False)]
