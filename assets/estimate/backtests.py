"""Testing the kernel estimator on shapes that it was not fitted to."""

from perflake.assets.step import Step
from perflake.warehouse.analysis.targets import Target, used_pieces
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.relations.estimates import BACKTEST_LOG
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import journal


def backtest(step: Step, only: str = "") -> int:
    """Journal the scores of each table that has not been tested as it is, and count those."""
    from perflake.warehouse.models.kernels.estimator import Estimator  # It is slow to import.
    from perflake.warehouse.models.kernels.recipes import RECIPES

    snapshot, tested = Snapshot.newest(step.lake), 0
    done = {*snapshot.frame("select model, dataset_id, fingerprint from journal.backtests").rows()}
    for op, *names in (
        used_pieces(snapshot).select("op", *TARGET).unique().sort("op", *TARGET).rows()
    ):
        target = Target(*names)
        if op not in RECIPES or only not in f"{op} {target}":
            continue
        estimator = Estimator.of(snapshot, op, target)
        pieces = estimator.pieces.select("op", *TARGET, "dataset_id", "fingerprint").to_dicts()
        due = [p for p in pieces if (estimator.key, p["dataset_id"], p["fingerprint"]) not in done]
        if due and (model := estimator.model):
            scores = model.parameters.backtest
            rows = (piece | score | {"model": estimator.key} for piece in due for score in scores)
            journal.append(step.lake, BACKTEST_LOG, rows, step.dagster_run_id)
            step.progress.say(f"Tested {op} {target}")
            tested += 1
    return tested
