"""The command `sources`: what can be ingested by name, and how each last went."""

from typing import TYPE_CHECKING, Any

import typer

from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, tell

if TYPE_CHECKING:
    from perflake.warehouse.settings import Source
    from perflake.warehouse.snapshot import Snapshot

app = typer.Typer()

_IN_A_TABLE = ["source", "licence", "schedule", "enabled", "last_result", "fetched_at", "rows"]


@app.command()
def sources(
    at: AtOption = None, format: FormatOption = Format.TABLE, lake: LakeOption = None
) -> None:
    """List the built-in and configured sources, with licence, schedule and last result."""
    from perflake.warehouse import settings
    from perflake.warehouse.snapshot import Snapshot
    from perflake.warehouse.storage.lake import MARKER, Lake

    located = Lake.locate(lake)
    configured = settings.load(located)
    exists = located.store.get(MARKER) is not None
    results = _results(Snapshot.open(lake, at)) if exists or at else {}
    rows = [
        _row(name, source, results.get(name, {})) | {"public": name in configured.public}
        for name, source in configured.sources.items()
    ]
    if format != Format.TABLE:
        print_records(rows, format)
        return
    print_records([_for_people(row) for row in rows], format, _IN_A_TABLE, null="")
    for row in rows:
        if row["problem"]:
            tell(f"\n{row['source']}: {row['problem']}")
    tell(f"\n`perflake ingest public` fetches {', '.join(configured.public)}.")


def _results(snapshot: "Snapshot") -> dict[str, dict[str, Any]]:
    """By the names that the settings give. The journal has a package under that of its data."""
    from perflake.assets.fetch.listing import owners
    from perflake.warehouse.analysis import sources

    failing, owner_of = sources.failures(snapshot), owners(snapshot.lake, snapshot.settings())
    found: dict[str, dict[str, Any]] = {}
    for row in sources.health(snapshot, failing).to_dicts():  # The worst come first.
        owner = owner_of(row["source"])
        its = (one for one in failing.to_dicts() if owner_of(one["source"]) == owner)
        result = found.setdefault(owner, row | {"files": 0, "rows_loaded": 0})
        result["problem"] = " ".join(one["explanation"] for one in its if one["blocking"]) or None
        result["fetched_at"] = result["fetched_at"] or row["fetched_at"]
        for count in ("files", "rows_loaded"):
            result[count] += row[count] or 0
    return found


def _row(name: str, source: "Source", result: dict[str, Any]) -> dict[str, Any]:
    from perflake.assets.fetch.addresses import without_secrets

    url = getattr(source, "url", None)
    place = getattr(source, "requirement", None) or getattr(source, "path", None)
    return {
        "source": name,
        "kind": source.kind,
        "address": str(place) if place else url and without_secrets(url),
        "licence": source.licence or result.get("licence"),
        "credit": source.credit,
        "schedule": source.schedule or None,
        "enabled": source.enabled,
        "last_result": result.get("health", "Never fetched"),
        "problem": result.get("problem"),
        "fetched_at": result.get("fetched_at"),
        "files": result.get("files"),
        "rows": result.get("rows_loaded"),
    }


def _for_people(row: dict[str, Any]) -> dict[str, Any]:
    fetched_at = row["fetched_at"] and f"{row['fetched_at']:%Y-%m-%d %H:%M} UTC"
    licence = row["licence"] or ("none stated" if row["public"] else None)
    return row | {"fetched_at": fetched_at, "licence": licence}
