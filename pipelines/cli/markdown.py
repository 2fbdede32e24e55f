"""Markdown for a pull request's comment. A source's text stays text: no link, tag or mention."""

import re
from collections.abc import Iterable, Iterator, Sequence

# GitHub takes 65,536 characters for a comment.
_MOST_CHARACTERS = 60_000
_MEANS_SOMETHING = re.compile(
    r"[\\`*\[\]<>&~$@#]|(?<![^\W_])_|_(?![^\W_])|://|(?i:www\.|\bgh-\d)|:\w+:"
)


def text(words: str) -> str:
    """One line of it. Words that Markdown would act on become code."""
    return " ".join(_code(w) if _MEANS_SOMETHING.search(w) else w for w in words.split(" "))


def _block(words: str) -> str:
    """At the start of a line, a dash or a number may begin a list too."""
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", text(words.strip()))


def _code(word: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    return f"{fence} {word} {fence}" if len(fence) > 1 else f"{fence}{word}{fence}"


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(text(cell).replace("|", r"\|") for cell in cells) + " |"

    yield line(columns)
    yield "|" + " --- |" * len(columns)
    yield from map(line, rows)


class Comment:
    """Its tables are cut short where the whole would be too long, so what matters goes first."""

    def __init__(self, heading: str) -> None:
        self._blocks = [f"### {text(heading)}"]

    def say(self, words: str) -> None:
        self._blocks.append(_block(words))

    def list(self, items: Sequence[str]) -> None:
        self._add([f"- {_block(item)}" for item in items], len(items))

    def table(
        self, columns: Sequence[str], rows: Sequence[Sequence[str]], folded: str = ""
    ) -> None:
        """With `folded`, it shows as those words until it is clicked."""
        if rows:
            self._blocks += [f"<details><summary>{folded}</summary>"] if folded else []
            self._add([*table(columns, rows)], len(rows))
            self._blocks += ["</details>"] if folded else []

    def _add(self, lines: Sequence[str], items: int) -> None:
        # Half of the room is left for what follows.
        room, kept = (_MOST_CHARACTERS - sum(map(len, self._blocks))) // 2, []
        for line in lines:
            if (room := room - len(line) - 1) < 0:
                break
            kept.append(line)
        self._blocks += ["\n".join(kept)] if kept else []
        if cut := min(len(lines) - len(kept), items):
            self._blocks.append(f"And {cut:,} more, which `--format csv` prints.")

    def __str__(self) -> str:
        return "\n\n".join(self._blocks)
