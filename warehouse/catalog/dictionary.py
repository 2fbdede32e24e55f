"""All relations in one list, and the data dictionary that is generated from it.

Run this module to print docs/data-dictionary.md.
"""

from collections.abc import Iterable, Iterator

from perflake.warehouse.catalog.kernel_columns import KERNEL_COLUMNS
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.catalog.relation import Column
from perflake.warehouse.catalog.relations import views
from perflake.warehouse.catalog.relations.tables import TABLES

_OTHERS = (*TABLES.values(), *views.VIEWS, *views.JOURNAL, views.RELEASES, views.EDGES, views.LAKE)
RELATIONS = {r.name: r for r in (*(op.relation for op in OPS.values()), *_OTHERS)}


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = (header, ("---",) * len(header), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _columns(columns: Iterable[Column]) -> str:
    rows = ((f"`{c.name}`", c.type, c.comment) for c in columns)
    return _table(("column", "type", "meaning"), rows)


def _sections() -> Iterator[str]:
    yield "# Data dictionary"
    yield "Generated from the catalog by `make docs`. The same text is on every column in DuckDB."
    yield "## Kernel tables"
    yield (
        "Every `kernels.<op>` has these columns. The three rates are there when the op has a cost "
        "model, and each dtype column has a `reported_` twin with the source's own spelling."
    )
    gemm = OPS["gemm"].relation.columns
    yield _columns(c for c in gemm if c.name.removeprefix("reported_") not in KERNEL_COLUMNS)
    yield "### Ops"
    yield "Columns in brackets may be NULL. Spikes and holes are sought along the one in bold."
    yield _table(
        ("relation", "holds", "its own columns"),
        (
            (
                f"`{op.table}`",
                op.description,
                ", ".join(
                    f"**{name}**" if name == op.axis else name if name in op.shape else f"[{name}]"
                    for name in op.upstream_columns
                ),
            )
            for op in OPS.values()
        ),
    )
    yield "### Columns of ops"
    yield _columns(KERNEL_COLUMNS.values())
    yield "### Cost models"
    by_method: dict[str, list[str]] = {}
    for op in OPS.values():
        if op.cost:
            by_method.setdefault(op.cost.method, []).append(f"`{op.name}`")
    yield _table(("ops", "model"), ((", ".join(ops), how) for how, ops in by_method.items()))
    yield "## Serving metrics"
    yield (
        "`stat` is the percentile of the value itself, so a “p95 floor” of speed, which 95% of "
        "streams beat, is `p5`."
    )
    yield _table(
        ("metric", "unit", "meaning"),
        ((f"`{m.name}`", m.unit, m.description) for m in METRICS.values()),
    )
    yield "## Other relations"
    for relation in sorted(_OTHERS, key=lambda relation: relation.name):
        yield from (f"### {relation.name}", relation.description, _columns(relation.columns))


def markdown() -> str:
    return "\n\n".join(_sections()) + "\n"


if __name__ == "__main__":
    print(markdown(), end="")
