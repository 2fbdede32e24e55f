"""The report's chart of cost against speed, as inline SVG."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import cycle

import polars as pl

from perflake.warehouse.models.planning.search import Plan
from perflake.warehouse.models.planning.wording import COSTS, fleet
from perflake.warehouse.words import number

_WIDTH, _HEIGHT, _LEFT, _TOP, _RIGHT, _BOTTOM = 860, 420, 70, 16, 170, 50
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7B3294", "#555555")


@dataclass(frozen=True)
class _Axis:
    """It is logarithmic."""

    least: float
    most: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = math.log(min(max(value, self.least), self.most) / self.least)
        return round(
            self.start + (self.end - self.start) * share / math.log(self.most / self.least), 1
        )

    def ticks(self) -> list[float]:
        steps = (1, 2, 5) if self.most / self.least > 8 else (1, 1.5, 2, 3, 5, 7)
        powers = range(math.floor(math.log10(self.least)), math.ceil(math.log10(self.most)))
        return [
            t for p in powers for step in steps if self.least <= (t := step * 10**p) <= self.most
        ]


def chart(plan: Plan) -> str:
    best, cost = plan.options.row(0, named=True), plan.cost
    lines = plan.frontiers.select("hardware", "evidence", speed="user_speed", cost=cost)
    speeds = [*lines["speed"], best["user_speed"], plan.question.min_speed or best["user_speed"]]
    costs = [*lines["cost"], best[cost]]
    x = _Axis(min(speeds) / 1.2, max(speeds) * 1.2, _LEFT, _WIDTH - _RIGHT)
    y = _Axis(min(costs) / 1.5, max(costs) * 1.3, _HEIGHT - _BOTTOM, _TOP)
    parts = [*_frame(x, y, COSTS[cost], plan.question.min_speed), *_devices(lines, x, y)]

    across = (x(1000 / best[f"tpot_{end}_ms"]) for end in ("low", "high"))
    at_x, at_y = x(best["user_speed"]), y(best[cost])
    parts += [
        '<path d="M{} {at_y}H{}" stroke="#111"/>'.format(*across, at_y=at_y),
        f'<circle cx="{at_x}" cy="{at_y}" r="8" fill="none" stroke="#111" stroke-width="2">'
        f"<title>{escape(fleet(best))}</title></circle>",
        f'<text x="{at_x + 12}" y="{at_y + 20}" font-weight="600">Recommended</text>',
    ]
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Cost against speed" '
        f'font-size="13">{"".join(parts)}</svg>'
    )


def _frame(x: _Axis, y: _Axis, title: str, min_speed: float | None) -> Iterator[str]:
    if min_speed:
        size = f'width="{x(min_speed) - x.start:.1f}" height="{y.start - y.end}"'
        yield f'<rect x="{x.start}" y="{y.end}" {size} fill="#f1f1f1"/>'
        corner = f'x="{x(min_speed) - 6}" y="{y.end + 16}"'
        yield f'<text {corner} text-anchor="end" fill="#666">Too slow</text>'
    for tick in x.ticks():
        yield f'<path d="M{x(tick)} {y.start}V{y.end}" stroke="#ddd"/>'
        yield f'<text x="{x(tick)}" y="{y.start + 18}" text-anchor="middle">{number(tick)}</text>'
    for tick in y.ticks():
        yield f'<path d="M{x.start} {y(tick)}H{x.end}" stroke="#ddd"/>'
        yield f'<text x="{x.start - 8}" y="{y(tick) + 4}" text-anchor="end">{number(tick)}</text>'
    middle = f'x="{(x.start + x.end) / 2}" y="{_HEIGHT - 8}" text-anchor="middle"'
    yield f"<text {middle}>Speed for each user (tok/s)</text>"
    turned = f'transform="translate(16 {(y.start + y.end) / 2}) rotate(-90)" text-anchor="middle"'
    yield f"<text {turned}>{title}</text>"


def _devices(lines: pl.DataFrame, x: _Axis, y: _Axis) -> Iterator[str]:
    devices = sorted({*lines["hardware"]})
    for place, (device, colour) in enumerate(zip(devices, cycle(_COLOURS), strict=False)):
        estimated, measured = (
            lines.filter(hardware=device, evidence=mark).select("speed", "cost").rows()
            for mark in ("estimated", "measured")
        )
        path = " ".join(f"{x(speed)},{y(cost)}" for speed, cost in estimated)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (f'<circle cx="{x(s)}" cy="{y(c)}" r="4" fill="{colour}"/>' for s, c in measured)
        top = y.end + 12 + 22 * place
        yield f'<path d="M{x.end + 14} {top}h18" stroke="{colour}" stroke-width="3"/>'
        yield f'<text x="{x.end + 38}" y="{top + 4}">{escape(device)}</text>'
