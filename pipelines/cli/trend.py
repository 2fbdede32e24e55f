"""The `trend` command."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perflake
from perflake.pipelines.cli import gate
from perflake.pipelines.cli.changes import tell_of
from perflake.pipelines.cli.gate import Section, WhereOption
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_frame, tell
from perflake.warehouse.errors import NothingToCompare

if TYPE_CHECKING:
    from perflake.pipelines.api.trend import Changes

app = typer.Typer()

Ids = list[str] | None


@app.command()
def trend(
    model: Annotated[str | None, typer.Argument(help="Default: every model.")] = None,
    where: WhereOption = None,
    own: Annotated[
        bool, typer.Option("--own", help="Leave out the sources that credit someone.")
    ] = False,
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="Only changes from this day on."),
    ] = None,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit with 1 for an open regression, and with 3 if no series can tell.",
        ),
    ] = False,
    acknowledge: Annotated[
        Ids,
        typer.Option(
            metavar="CHANGE_ID",
            help="Accept a change, or with `all` each regression that is shown.",
        ),
    ] = None,
    reason: Annotated[str, typer.Option(help="Why it is accepted.", show_default=False)] = "",
    reopen: Annotated[Ids, typer.Option(metavar="CHANGE_ID", help="Undo that.")] = None,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Say which serving set-ups got slower or faster, on which day, and with which version."""
    with gate.judging(format, fail_on_regression):
        found = perflake.trend.answer(
            model,
            where=where,
            own=own,
            since=since,
            fail_on_regression=fail_on_regression,
            acknowledge=acknowledge,
            reason=reason,
            reopen=reopen,
            at=at,
            lake=lake,
            progress=tell,
        )
        if acknowledge or reopen:
            unchanged = "Nothing changed: no such change is open."
            tell_of(found.trend.snapshot.lake, found.published, unchanged)
        elif not isinstance(found.error, NothingToCompare):
            _print(found, format)
        found.check()


def _print(answer: "Changes", format: Format) -> None:
    from perflake.warehouse.analysis.trends import wording

    if not format.is_for_people:
        print_frame(answer.rows, format)
        for line in (answer.headline, *answer.notes):
            tell(line)
        return

    found, notes, changes = answer.trend, [*answer.notes], wording.by_change(answer.rows)
    lines = [_line(rows) for rows in changes]
    traded = {change: _trade_off(other) for change, other in wording.trade_offs(changes).items()}
    causes = [
        f"{first['change_id']}: {words}"
        for first, *_ in changes
        for words in (first["kernels"], first["note"], traded.get(first["change_id"]))
        if words
    ]
    sections = [Section(lines[: found.regressions]), Section(lines[found.regressions :], "Others")]
    if not found.regressions:
        sections = [Section(lines)]
    elif format == Format.TABLE:
        notes.append("To accept one: perflake trend --acknowledge CHANGE_ID --reason TEXT")
    title = "Serving got slower" if found.regressions else "No serving regression"
    title = "Serving fails its requests" if found.failing else title
    title = "Nothing to compare" if found.is_empty else title
    gate.print_answer(title, answer.headline, sections, notes, format, causes)


def _trade_off(other: dict[str, Any]) -> str:
    from perflake.warehouse.analysis import figures

    return (
        f"It is a trade-off: on the same day, {figures.name(other)} got {other['verdict']}, "
        f"{figures.size(other)}."
    )


def _line(rows: list[dict[str, Any]]) -> dict[str, Any]:
    from perflake.warehouse.analysis import figures
    from perflake.warehouse.analysis.trends.wording import versions

    first = rows[0]
    status = ": ".join(filter(None, (first["status"], first["reason"])))
    _, *others = dict.fromkeys(
        "throughput" if "throughput" in row["metric"] else row["metric"] for row in rows
    )
    return {
        "day": str(first["changed_on"]),
        "set-up": first["setup"],
        "version": versions(first),
        "verdict": first["verdict"],
        "figure": figures.name(first),
        "change": figures.size(first),
        "also in": ", ".join(others),
        "status": None if status == "open" else status,
        "change_id": first["change_id"],
    }
