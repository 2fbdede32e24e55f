"""`compare serving`."""

from collections import defaultdict
from typing import Any

from perflake.pipelines.cli import gate
from perflake.pipelines.cli.gate import Section
from perflake.pipelines.cli.output import Format, print_records, tell
from perflake.warehouse.analysis import figures
from perflake.warehouse.analysis.compare_serving import REGRESSIONS, ServingComparison
from perflake.warehouse.errors import NothingToCompare
from perflake.warehouse.models.serving.attribution import Attribution
from perflake.warehouse.words import counted, number

Row = dict[str, Any]

_UNPAIRED = ("side", "setup", "nearest_differs_in", "setup_id")


def answer(found: ServingComparison, only_unpaired: bool, format: Format) -> None:
    if only_unpaired:
        print_records(found.unpaired, format, _UNPAIRED, null="")
    if not found.rows:
        raise NothingToCompare(found.why_nothing())
    if format.is_for_people and not only_unpaired:
        _print_for_people(found, format)
    elif not only_unpaired:
        rows = zip(found.rows, _kernels(found, found.rows), strict=True)
        print_records([row | {"kernels": words} for row, words in rows], format)
        lone = (f"No partner, in {row['side']}: {row['setup']}" for row in found.unpaired)
        for line in (found.headline(), *lone, *found.notes()):
            tell(line)


def _kernels(found: ServingComparison, rows: list[Row]) -> list[str | None]:
    attribution = Attribution(found.snapshot)

    def of(row: Row) -> str | None:
        versions = {"version_before": row["base_version"], "version_after": row["to_version"]}
        return attribution.of(row | versions | {"run_id_after": row["to_run_id"]})

    return [of(row) if row["verdict"] in ("slower", "faster") else None for row in rows]


def _print_for_people(found: ServingComparison, format: Format) -> None:
    by_verdict = defaultdict(list)
    most_telling: dict[str, Row] = {}
    for row in found.rows:
        by_verdict["slower" if row["verdict"] in REGRESSIONS else row["verdict"]].append(row)
        if row["verdict"] in ("slower", "faster"):
            most_telling.setdefault(row["base_setup_id"], row)
    moved = [row for one in ("slower", "faster", "higher", "lower") for row in by_verdict[one]]
    lone = [{name: row[name] for name in _UNPAIRED[:-1]} for row in found.unpaired]
    sections = [
        Section(_lines(moved)),
        *(
            Section(
                _lines(by_verdict[one]), f"{one.title()}: {counted(len(by_verdict[one]), 'figure')}"
            )
            for one in ("ambiguous", "same")
        ),
        Section(lone, f"Without a partner: {counted(len(lone), 'set-up')}"),
    ]
    firsts = list(most_telling.values())
    causes = [
        f"{row['setup']}, {figures.name(row)}: {words}"
        for row, words in zip(firsts, _kernels(found, firsts), strict=True)
        if words
    ]
    title = "Serving may be slower" if found.may_have_regression else "No serving regression found"
    title = "Serving got slower" if found.has_regression else title
    gate.print_answer(title, found.headline(), sections, [*found.notes()], format, causes)


def _lines(rows: list[Row]) -> list[Row]:
    """A set-up is named on the first of its lines."""

    def line(row: Row, above: Row | None) -> Row:
        is_first = not above or above["base_setup_id"] != row["base_setup_id"]
        about = {"set-up": row["setup"] if is_first else None, "figure": figures.name(row)}
        return about | _measured(row) | {"verdict": row["verdict"], "reason": row["reason"]}

    return [line(row, above) for row, above in zip(rows, [None, *rows], strict=False)]


def _measured(row: Row) -> Row:
    if row["ratio"] is None:  # Its requests failed.
        return dict.fromkeys(("base", "to", "change", "runs"))
    return {
        **{side: f"{number(row[f'{side}_value'])} {row['unit']}" for side in ("base", "to")},
        "change": figures.size(row),
        "runs": f"{row['base_runs']} and {row['to_runs']}",
    }
