"""The `trend` command."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perflake.pipelines.cli import gate
from perflake.pipelines.cli.changes import publish_and_tell
from perflake.pipelines.cli.gate import Section, WhereOption
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, tell
from perflake.warehouse.errors import NothingToCompare, PerflakeError, UsageError

if TYPE_CHECKING:
    from perflake.warehouse.analysis.trends.answer import Trend

app = typer.Typer()

Ids = list[str] | None
_ALL = "all"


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
    from perflake.warehouse.analysis.selection import Selection
    from perflake.warehouse.analysis.trends import answer
    from perflake.warehouse.snapshot import Snapshot

    if (acknowledge or reopen) and (at or fail_on_regression or (acknowledge and reopen)):
        raise UsageError("Make one kind of decision at a time, without --at and a gate.")
    if reason and not acknowledge:
        raise UsageError("--reason goes with --acknowledge.")
    with gate.judging(format, fail_on_regression):
        snapshot = Snapshot.open(lake, at)
        typed = gate.chosen([f"model={model}"] * bool(model) + (where or []))
        selection = Selection(typed, snapshot.catalog)
        found = answer.trend(snapshot, selection, since.date() if since else None, own)
        if acknowledge or reopen:
            _decide(found, acknowledge or [], reason, reopen or [])
            return
        if found.is_empty and fail_on_regression:
            raise NothingToCompare(found.why_nothing())
        _print(found, format)
    if fail_on_regression and (found.regressions or found.failing):
        raise typer.Exit(gate.REGRESSION)


def _decide(found: "Trend", acknowledged: list[str], reason: str, reopened: list[str]) -> None:
    from perflake.assets.release.acknowledge import Acknowledge, Reopen
    from perflake.warehouse.analysis.trends.changes import IS_REGRESSION
    from perflake.warehouse.ids import is_among

    named = {*acknowledged} - {_ALL}
    for unknown in sorted(named - {*found.changes["change_id"]}):
        raise PerflakeError(f"There is no change {unknown!r}. `perflake trend` lists them.")
    named |= {*found.changes.filter(IS_REGRESSION)["change_id"]} if _ALL in acknowledged else set()
    rows = found.changes.filter(is_among("change_id", named))
    decision = Reopen(reopened) if reopened else Acknowledge(rows, reason)
    publish_and_tell(found.snapshot.lake, decision, "Nothing changed: no such change is open.")


def _print(found: "Trend", format: Format) -> None:
    from perflake.warehouse.analysis.trends import wording
    from perflake.warehouse.models.serving.attribution import Attribution

    is_empty, kernels = found.is_empty, Attribution(found.snapshot).of
    headline = found.why_nothing() if is_empty else found.headline()
    notes = [] if is_empty else [*found.notes()]
    if not format.is_for_people:
        records = [row | {"kernels": kernels(row)} for row in found.changes.to_dicts()]
        print_records(records, format, [*found.changes.columns, "kernels"])
        for line in (headline, *notes):
            tell(line)
        return

    changes = wording.by_change(found.changes)
    lines = [_line(rows) for rows in changes]
    causes = [
        f"{first['change_id']}: {words}"
        for first, *_ in changes
        for words in (kernels(first), first["note"])
        if words
    ]
    sections = [Section(lines[: found.regressions]), Section(lines[found.regressions :], "Others")]
    if not found.regressions:
        sections = [Section(lines)]
    elif format == Format.TABLE:
        notes.append("To accept one: perflake trend --acknowledge CHANGE_ID --reason TEXT")
    title = "Serving got slower" if found.regressions else "No serving regression"
    title = "Serving fails its requests" if found.failing else title
    title = "Nothing to compare" if is_empty else title
    gate.print_answer(title, headline, sections, notes, format, causes)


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
