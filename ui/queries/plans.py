"""A plan, with all that its page shows of it."""

from dataclasses import dataclass
from typing import Any

from perflake.warehouse.models.planning import costs, report, search, wording
from perflake.warehouse.models.planning.candidates import Candidates
from perflake.warehouse.models.planning.question import Question
from perflake.warehouse.models.planning.search import Plan
from perflake.warehouse.models.serving.peaks import NODE
from perflake.warehouse.models.serving.predictor import Predictor
from perflake.warehouse.models.serving.pricing import Pricer
from perflake.warehouse.snapshot import Snapshot


@dataclass(frozen=True)
class Planned:
    plan: Plan
    assumptions: list[str]
    report: str


def planned(snapshot: Snapshot, /, prices: tuple[tuple[str, float], ...], **asked: Any) -> Planned:
    """`asked` are the other fields of a Question."""
    plan = search.plan(snapshot, Question(**asked, prices=dict(prices)))
    return Planned(plan, list(wording.assumptions(plan, snapshot)), report.page(plan, snapshot))


def devices(snapshot: Snapshot) -> dict[str, float | None]:
    """Those with kernel tables or runs, each with the price of a GPU in a whole node."""
    ran = snapshot.frame("select distinct hardware from serving.runs")["hardware"]
    known = [name for name in ran if name in snapshot.catalog.devices]
    hardware = sorted({*Pricer(snapshot).timed_devices, *known})
    prices = costs.prices(snapshot, {}, hardware).filter(gpu_count=NODE)
    return dict(prices.select("hardware", "usd_per_gpu_hour").rows())


def usual_devices(snapshot: Snapshot, model: str) -> list[str]:
    """Those that a plan searches unless it is told which."""
    return Candidates(Predictor(snapshot), Question(model, 1, 1)).hardware
