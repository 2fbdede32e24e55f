"""A leaderboard page pasted as text, which shows every run twice: in a table and in a list.

The table runs model ID, precision and speculation together (`org/Model-NVFP4NVFP4DFlash`). The
list runs numbers together (`concurrency 1610.64 req/s` is 16 and 10.64). Each settles the other,
and a run that is not in both is quarantined.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from perflake.assets.read.reading import Figure, Format, Reading, Run
from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading, Table
from perflake.assets.read.text.vocabulary import mirrored
from perflake.validations.problems import gather, note
from perflake.warehouse.catalog.dtypes import DTYPES
from perflake.warehouse.catalog.metrics import METRICS, canonical_stat
from perflake.warehouse.catalog.quantisations import QUANTISATIONS
from perflake.warehouse.catalog.relation import real
from perflake.warehouse.catalog.setup import SETUP_COLUMNS, Setup
from perflake.warehouse.errors import BadFile
from perflake.warehouse.storage.content import Content, Text

# Each heading is a title followed by a subtitle, such as "Responsiveness p95 TTFT".
_TITLES = {
    "model": "model",
    "hardware": "hardware",
    "workload": "workload",
    "capacity": "request_throughput",
    "responsiveness": "ttft",
    "stream": "decode_speed",
    "concurrency": "concurrency",
}
_FIGURES = ("request_throughput", "ttft", "decode_speed")

_ENTRY_START = re.compile(r"(?:^|(?<=\s))[-*•][ \t]+(?P<model>[^\s|·]+)[ \t]*\n", re.MULTILINE)
_NUMBER = re.compile(r"(?<![p\d])\d[\d.,]*")
_WORKLOAD = re.compile(r"(\d[\d,]*)\s*(?:→|->|/)\s*(\d[\d,]*)")
_METHOD = re.compile(r"(?i:speculative|dflash|dspark|eagle|medusa|mtp|n-?gram|lookahead)")
_PRECISION = re.compile(
    "|".join(sorted((*(dtype.name for dtype in DTYPES), *QUANTISATIONS), key=len, reverse=True)),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Entry:
    """One run as the list shows it."""

    line: int
    """That of its details."""
    model_line: int
    model: str
    details: str


def _roles(headings: Sequence[Heading]) -> dict[str, Heading]:
    titled = ((heading.key.partition("_")[0], heading) for heading in headings)
    return {_TITLES[title]: heading for title, heading in titled if title in _TITLES}


def _is_header(headings: Sequence[Heading]) -> bool:
    return _roles(headings).keys() == {*_TITLES.values()}


def read(content: Content, path: str) -> Reading | None:
    if not isinstance(content, Text) or not re.search("(?i)responsiveness", content.text):
        return None
    entries = _entries(content)
    in_list = {line for entry in entries for line in (entry.line - 1, entry.line)}
    lines = ("" if number in in_list else line for number, line in enumerate(content.lines, 1))
    tables = find_tables(Text("\n".join(lines) + "\n"), Header("responsiveness", _is_header))
    if not tables:
        return None
    if not entries:
        raise BadFile(
            "the leaderboard's list is missing, so the page may be truncated. Its table alone "
            "runs model ID and precision together. Paste the whole page."
        )

    runs, rejected, unpaired = [], [], 0
    for table in tables:
        roles = _roles([*table.cells])
        rows, unreadable = _typed(table, roles)
        rejected.append(unreadable)
        unpaired += unreadable["source_row"].n_unique()
        for index, line in enumerate(table.lines):
            written = {role: table.cells[heading][index] or "" for role, heading in roles.items()}
            entry = next((entry for entry in entries if _agree(written, entry)), None)
            if entry:
                entries.remove(entry)
            if line not in rows:
                unpaired -= entry is not None
            elif entry:
                runs.append(_run(rows[line], written, entry, roles))
            else:
                words = "The page's list has no entry that agrees with this row of its table."
                rejected.append(note("unconfirmed_run", "error", words, source_row=line))
                unpaired += 1

    # An entry that is left over belongs to a quarantined row, or else is a run of its own.
    strays = entries[unpaired:]
    words = "The page's table has no row that agrees with this entry of its list."
    rejected += (note("unconfirmed_run", "error", words, source_row=e.line) for e in strays)
    rows_in = sum(table.rows_in for table in tables) + len(strays)
    return Reading(rows_in, runs=runs, rejected=gather(*rejected))


def _entries(text: Text) -> list[_Entry]:
    """An entry is a bullet and a model ID, then a line of details, which the next may share."""
    entries = []
    starts = list(_ENTRY_START.finditer(text.text))
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        rest = text.text[start.end() : following.start() if following else None]
        details = rest.lstrip().partition("\n")[0]
        if "concurrency" in details.lower():
            places = (start.end() + rest.index(details), start.start())
            line, model_line = (text.text.count("\n", 0, place) + 1 for place in places)
            entries.append(_Entry(line, model_line, start["model"], " ".join(details.split())))
    return entries


def _typed(table: Table, roles: dict[str, Heading]) -> tuple[dict[int, Any], pl.DataFrame]:
    wanted = {roles[metric]: real(metric, "", METRICS[metric].unit) for metric in _FIGURES}
    wanted[roles["concurrency"]] = SETUP_COLUMNS["concurrency"]
    cells = dict(table.cells)
    workload = cells[roles["workload"]]
    for group, name in enumerate(("input_tokens", "output_tokens"), 1):
        heading = Heading(f"The workload's {name}", name)
        cells[heading] = workload.str.extract(_WORKLOAD.pattern, group).fill_null(workload)
        wanted[heading] = SETUP_COLUMNS[name]
    rows, rejected = replace(table, cells=cells).typed(wanted)
    return {row["source_row"]: row for row in rows.iter_rows(named=True)}, rejected


def _agree(row: dict[str, str], entry: _Entry) -> bool:
    """Whether a row of the table and an entry of the list are the same run."""
    described, _, figures = entry.details.partition(" ".join(row["hardware"].split()))
    capacity, *others = ("".join(_NUMBER.findall(row[metric])) for metric in _FIGURES)
    fused = [number for number in (row["concurrency"] + capacity, *others) if number]
    rest = row["model"].removeprefix(entry.model).strip()
    return (
        row["model"].startswith(entry.model)
        and _NUMBER.findall(re.sub(r"p\d\d(\.\d+)? ", " ", figures)) == fused
        # Both show the precision next, but the list may spell out more of the speculation.
        and described.startswith(" ".join(rest.partition("·")[0].split()))
        and bool(rest) == bool(described)
    )


def _precision_and_speculation(described: str) -> tuple[str | None, str | None]:
    """The list closes the speculation with a dot, but runs the precision into it."""
    if not described.endswith("·"):
        return described or None, None
    described = described.removesuffix("·").strip()
    first = described.partition("·")[0]
    if method := _METHOD.search(first):
        cut = method.start()
    elif precision := _PRECISION.match(first):
        cut = precision.end()
    elif word := re.search(r"(?<=\S)[A-Z][a-z]", first):
        cut = word.start()
    else:
        cut = 0
    return described[:cut].strip() or None, described[cut:].strip() or None


def _run(
    row: dict[str, Any], written: dict[str, str], entry: _Entry, roles: dict[str, Heading]
) -> Run:
    hardware = " ".join(written["hardware"].split())
    precision, speculation = _precision_and_speculation(entry.details.split(hardware)[0].strip())
    setup = Setup.of(row) | Setup(
        model=entry.model, hardware=hardware, precision=precision, speculation=speculation
    )
    figures = [
        Figure(METRICS[name], _stat(roles[name]), row[name], roles[name].text, written[name])
        for name in _FIGURES
        if row[name] is not None
    ]
    return Run(row["source_row"], setup, figures, other_rows=(entry.model_line, entry.line))


def _stat(heading: Heading) -> str | None:
    words = heading.text.lower().split()
    stat = next(filter(None, map(canonical_stat, words)), None)
    return mirrored(stat) if stat and "floor" in words else stat


FORMAT = Format("leaderboard", "a pasted leaderboard page", read, "runs", version=2)
