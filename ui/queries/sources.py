"""Where a row came from, cut to what a page can show."""

from dataclasses import dataclass
from typing import Any

from perflake.ui.queries import runs
from perflake.warehouse.analysis.trace import trace
from perflake.warehouse.snapshot import Snapshot

_MOST_CHARACTERS = 20_000
_LINES = ("line", "continued", "other_lines")


@dataclass(frozen=True)
class Source:
    about: dict[str, Any]
    """What `trace` says, without the lines."""
    numbered: str
    is_cut: bool
    runs_on_line: int
    run: dict[str, Any] | None
    """The row of serving.runs, if just one can be meant."""


def of(snapshot: Snapshot, file_id: str, row: int, run_id: str | None) -> Source:
    found = trace(snapshot, file_id, row, most_lines=None)
    lines = _by_number(found)
    width = len(str(max(lines)))
    numbered = "\n".join(f"{number:>{width}} │ {line}" for number, line in lines.items())
    on_line = runs.on_line(snapshot, file_id, row)
    its = [run for run in on_line if run_id in (None, run["run_id"])]
    return Source(
        about={name: value for name, value in found.items() if name not in _LINES},
        numbered=numbered[:_MOST_CHARACTERS],
        is_cut=len(numbered) > _MOST_CHARACTERS,
        runs_on_line=len(on_line),
        run=its[0] if len(its) == 1 else None,
    )


def whole_text(snapshot: Snapshot, file_id: str, row: int) -> str:
    return "\n".join(_by_number(trace(snapshot, file_id, row, most_lines=None)).values())


def _by_number(found: dict[str, Any]) -> dict[int, str]:
    own = enumerate([found["line"], *found["continued"]], found["source_row"])
    others = zip(found["other_rows"], found["other_lines"], strict=True)
    return dict(sorted({*own, *others}))
