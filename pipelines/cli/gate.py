"""What `trend` and `compare` share: their options, their two layouts and their statuses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from perflake.pipelines.cli.markdown import Comment
from perflake.pipelines.cli.output import Format, harmless, print_records, shown, tell
from perflake.warehouse.errors import NothingToCompare, PerflakeError, Regression, UsageError

REGRESSION, NOTHING_TO_COMPARE = 1, 3

WhereOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Only these serving runs, such as hardware=h200."),
]


@dataclass(frozen=True)
class Section:
    """Rows for a person. In a comment, one with a `title` is folded away."""

    rows: Sequence[dict[str, Any]]
    title: str = ""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows[0] if any(row[name] for row in self.rows)]


def print_answer(
    title: str,
    headline: str,
    sections: Sequence[Section],
    notes: Sequence[str],
    format: Format,
    causes: Sequence[str] = (),
) -> None:
    sections = [section for section in sections if section.rows]
    if format == Format.MARKDOWN:
        comment = Comment(title)
        comment.say(harmless(headline))
        for one in sections:
            cells = [[shown(row[name] or "") for name in one.columns] for row in one.rows]
            comment.table(one.columns, cells, one.title)
        comment.list([harmless(line) for line in (*causes, *notes)])
        print(comment)
        return
    print(harmless(headline))
    for one in sections:
        print(f"\n{one.title}" if one.title else "")
        print_records(one.rows, format, one.columns, null="")
    if causes:
        print("\nCauses", *map(harmless, causes), sep="\n  ")
    print(flush=True)
    for note in notes:
        tell(note)


@contextmanager
def judging(format: Format, is_gate: bool) -> Iterator[None]:
    """For a gate, status 1 means a regression and nothing else. A comment says why it is empty."""
    try:
        yield
    except Regression:  # What was printed has said so.
        raise typer.Exit(REGRESSION) from None
    except (PerflakeError, OSError) as error:
        if isinstance(error, UsageError) or not (is_gate or isinstance(error, NothingToCompare)):
            raise
        if format == Format.MARKDOWN:
            print_answer("Nothing to compare", str(error).replace("`", ""), (), (), format)
        tell(f"Error: {error}")
        raise typer.Exit(NOTHING_TO_COMPARE) from None
