"""What `compare serving` prints."""

from collections import defaultdict
from typing import Any

from perflake.pipelines.api.compare_serving import ServingVerdicts
from perflake.pipelines.cli import gate
from perflake.pipelines.cli.gate import Section
from perflake.pipelines.cli.output import Format, print_frame, print_records, tell
from perflake.warehouse.analysis import figures
from perflake.warehouse.analysis.compare_serving import REGRESSIONS
from perflake.warehouse.words import counted, number

Row = dict[str, Any]

_OF_A_LONE_SETUP = ("side", "setup", "nearest_differs_in")


def show(found: ServingVerdicts, only_unpaired: bool, format: Format) -> None:
    if only_unpaired:
        print_records(found.rows.to_dicts(), format, found.rows.columns, null="")
    elif found.rows.height and format.is_for_people:
        _print_for_people(found, format)
    elif found.rows.height:
        print_frame(found.rows, format)
        for line in (found.headline, *found.notes):
            tell(line)


def _print_for_people(answer: ServingVerdicts, format: Format) -> None:
    found = answer.comparison
    by_verdict = defaultdict(list)
    most_telling: dict[str, Row] = {}
    for row in answer.rows.to_dicts():
        by_verdict["slower" if row["verdict"] in REGRESSIONS else row["verdict"]].append(row)
        if row["verdict"] in ("slower", "faster"):
            most_telling.setdefault(row["base_setup_id"], row)
    moved = [row for one in ("slower", "faster", "higher", "lower") for row in by_verdict[one]]
    lone = [{name: row[name] for name in _OF_A_LONE_SETUP} for row in found.unpaired]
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
    causes = [
        f"{row['setup']}, {figures.name(row)}: {row['kernels']}"
        for row in most_telling.values()
        if row["kernels"]
    ]
    title = "Serving may be slower" if found.may_have_regression else "No serving regression found"
    title = "Serving got slower" if found.has_regression else title
    gate.print_answer(title, answer.headline, sections, [*found.notes()], format, causes)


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
