"""All that a function has found. A command prints it, and a Python caller may ask for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from perflake.warehouse.errors import PerflakeError


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Answer:
    """A table, and what its command says beside it."""

    rows: pl.DataFrame
    """What the command prints with `--format csv`."""
    headline: str = ""
    notes: Sequence[str] = ()
    """What was left out or assumed, and whose data it rests on."""
    warnings: Sequence[str] = ()
    """Why the rows could mislead whoever reads nothing else."""
    error: PerflakeError | None = None
    """Why the command fails, though it has something to show."""

    def check(self) -> None:
        """Raise the error, if there is one."""
        if self.error:
            raise self.error

    def __repr__(self) -> str:
        warnings = (f"Warning: {one}" for one in self.warnings if one not in self.notes)
        error = f"Error: {self.error}" if self.error else ""
        lines = (self.headline, str(self.rows), *self.notes, *warnings, error)
        return "\n".join(filter(None, lines))
