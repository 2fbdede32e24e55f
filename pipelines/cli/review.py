"""The `review` command."""

import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perflake.pipelines.api.arguments import pairs
from perflake.pipelines.cli.changes import publish_and_tell
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, tell
from perflake.warehouse.errors import UsageError

if TYPE_CHECKING:
    from perflake.assets.release.review import Decision

app = typer.Typer()

Claim = dict[str, Any]
Ids = list[str] | None

_CLAIMS = """
    select claim_id, claims.status, metric, stat, value, unit, quote, setup, reason,
        duplicate_of, files.name as file_name, source_row, source_column
    from serving.claims as claims join lineage.files as files using (file_id)
    order by file_name, file_id, source_row, source_column
"""
_IN_A_TABLE = (
    "claim_id",
    "status",
    "metric",
    "stat",
    "value",
    "unit",
    "file_name",
    "source_row",
    "quote",
)


@app.command()
def review(
    accept: Annotated[Ids, typer.Option(metavar="CLAIM_ID", help="Make it a run.")] = None,
    reject: Annotated[Ids, typer.Option(metavar="CLAIM_ID", help="Keep it out.")] = None,
    reopen: Annotated[Ids, typer.Option(metavar="CLAIM_ID", help="Undo a decision.")] = None,
    corrections: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Correct what is accepted: metric, stat, value or set-up. No value clears it.",
        ),
    ] = None,
    note: Annotated[str | None, typer.Option(help="A remark to keep with the decisions.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Print the waiting claims.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Include decided claims, and those that repeat a run.")
    ] = False,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Accept, correct or reject figures that were read from prose or unclear tables.

    Without options it asks about each claim. All decisions of one call make one release.
    """
    from perflake.assets.release.review import Decision, Review
    from perflake.warehouse.snapshot import Snapshot

    decisions = [Decision(one, "accepted", pairs(corrections), note) for one in accept or ()]
    decisions += (Decision(one, "rejected", {}, note) for one in reject or ())
    decisions += (Decision(one, "proposed") for one in reopen or ())
    if corrections and not accept:
        raise UsageError("--set corrects the claims of --accept.")
    if len({decision.claim_id for decision in decisions}) < len(decisions):
        raise UsageError("A claim is named twice.")
    only_lists = listing or at is not None or format != Format.TABLE
    if decisions and (listing or at is not None):
        raise UsageError("Decisions are made on the newest release, without --list or --at.")

    snapshot = Snapshot.open(lake, at)
    if not decisions:
        frame = snapshot.frame(_CLAIMS)
        claims = (frame if everything else frame.filter(status="proposed")).to_dicts()
        if only_lists:
            print_records(
                claims, format, _IN_A_TABLE if format == Format.TABLE else frame.columns, null=""
            )
            return
        decisions = list(_asked(claims, note))
    if not decisions:
        tell("Nothing was decided." if claims else "No claim waits for a review.")
        return
    change = Review(decisions, snapshot.settings().catalog)
    publish_and_tell(snapshot.lake, change, "Nothing changed: they were already so decided.")


def _asked(claims: Sequence[Claim], note: str | None) -> Iterator["Decision"]:
    """Leaving in any way keeps what was decided until then."""
    from perflake.assets.release.review import Decision

    for number, claim in enumerate(claims, 1):
        _show(claim, f"{number} of {len(claims)}")
        while True:
            tell("a: accept   a KEY=VALUE ...: correct and accept   r: reject   s: skip   q: quit")
            try:
                answer, *changes = shlex.split(sys.stdin.readline() or "q") or ["s"]
                decision = Decision(claim["claim_id"], "accepted", pairs(changes), note)
                decision.applied_to(claim)
            except KeyboardInterrupt:
                return
            except (UsageError, ValueError) as error:
                tell(str(error))
                continue
            if answer in ("q", "quit"):
                return
            if answer in ("a", "accept"):
                yield decision
            elif answer in ("r", "reject"):
                yield Decision(claim["claim_id"], "rejected", {}, note)
            elif answer not in ("s", "skip"):
                continue
            break


def _show(claim: Claim, progress: str) -> None:
    setup = ", ".join(f"{key}={value}" for key, value in json.loads(claim["setup"]).items())
    place = f"{claim['file_name']}, line {claim['source_row']}, column {claim['source_column']}"
    tell(f"\n{progress}: {place}. {claim['reason']}")
    tell(f"  “{claim['quote']}”")
    name = " ".join(filter(None, (claim["stat"], claim["metric"])))
    tell(f"  {name} = {claim['value']:,.10g} {claim['unit']}   {setup}")
