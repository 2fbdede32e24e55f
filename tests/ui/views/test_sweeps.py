import pytest
from kernel_samples import swept
from pages import answer, table_with, visit

from perflake.pipelines.sweeps.sweep import lock_of
from perflake.validations import failing_checks
from perflake.validations.failing_checks import FILES_READABLE, FailedCheck
from perflake.warehouse.catalog.relations.views import SWEEP_LOG
from perflake.warehouse.storage import journal
from support import ingest, one, write

KEY = "0a1b2c3d"


def log(lake, status, **entry):
    about = {"op": "gemm", "runner": "local", "device": "cpu", "plan": "smoke"}
    counts = {"planned": 6, "measured": 6, "skipped": 0, "failed": 0, "pending": 0}
    sweep = {"sweep_id": f"20250101-000000-000-{KEY}", "status": status}
    journal.append(lake, SWEEP_LOG, [sweep | about | counts | entry])


def shown(lake):
    app = visit(lake, "sweeps")
    return table_with(app, "Status")["Status"].item(), answer(app)


def test_a_sweep_is_running_only_while_its_process_holds_its_lock(lake):
    log(lake, "running", measured=2, pending=4)
    with lock_of(lake, KEY, timeout_s=0):
        status, words = shown(lake)
    assert status == "running" and "is running: 2 of 6 shapes measured. Nothing" in words
    status, words = shown(lake)
    assert status == "partial" and "is partial: 2 of 6 shapes measured. Its process died." in words


@pytest.mark.parametrize(
    ("logged", "entry", "expected", "words"),
    [
        ("complete", {}, "complete", "6 of 6 shapes measured. Nothing"),
        ("partial", {"measured": 4, "failed": 2}, "partial", "4 of 6 shapes measured, 2 failed."),
        (
            "partial",
            {"measured": 0, "note": "No GPU"},
            "partial",
            "0 of 6 shapes measured. No GPU.",
        ),
        ("complete", {"note": "It was cancelled."}, "partial", "measured. It was cancelled."),
    ],
)
def test_only_a_sweep_that_ended_well_is_complete(lake, logged, entry, expected, words):
    log(lake, "running")
    log(lake, logged, **entry)
    status, said = shown(lake)
    assert status == expected and f"is {expected}: " in said and words in said


def test_results_that_were_refused_are_told_of(lake):
    log(lake, "complete")
    failed = FailedCheck("sweeps", FILES_READABLE, "Refused its results.")
    failing_checks.record(lake, [failed], lambda _: True, None)
    assert "Some results could not be published" in shown(lake)[1]


def test_a_sweep_that_skipped_shapes_says_why_and_leads_to_its_run_and_dataset(lake, tmp_path):
    sweep_id, why = f"20250101-000000-000-{KEY}", "No timing for 5 of 6 shapes. 5 skipped: *odd* k."
    ingest(lake, write(tmp_path / "results.jsonl", swept(sweep_id=sweep_id)))
    log(lake, "complete", measured=1, skipped=5, missing=why, dagster_run_id="run-1")
    status, words = shown(lake)
    assert status == "partial" and f"1 of 6 shapes measured. {why}" in words
    app, dataset = visit(lake, "sweeps"), one(lake, "select dataset_id from kernels.datasets")
    assert f"Its rows are h200_sxm/torch/2.9.0, in dataset {dataset}." in [
        t.value for t in app.text
    ]
    assert any(link.proto.url.endswith("/runs/run-1") for link in app.get("link_button"))
