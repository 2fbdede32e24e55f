"""What a reader sees of a Markdown or HTML document, and where in the file each piece is."""

import html
import re
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

HIDDEN = "\0"
"""Stands in for each character of markup, so that offsets stay those of the file."""

_MARKUP = re.compile(
    r"!\[[^\[\]\n]*\]\([^()\n]*\)|\[(?=[^\[\]\n]*\]\()|\]\([^()\n]*\)|\[\^\w+\]|https?://[^\s|<>)]+"
    r"|\*{2,}|(?<!\d)\*|\*(?! ?\w)|`|(?<!\w)_+(?=\w)|(?<=[^\W_]|[.)])_+(?!\w)|\\(?=[|*_])"
)
_UNSEEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|sup|svg)\b.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE
)
_TAG = re.compile(r"</?(?P<name>[a-zA-Z][a-zA-Z\d]*)(?:\s[^<>]*)?/?>")
_BREAKS = {"p", "div", "li", "tr", "section", "title", "pre", "dd", "dt"}
_ENTITY = re.compile(r"&#?\w+;|[^\0]", re.DOTALL)


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    text: str
    """What a reader sees of it."""


@dataclass(frozen=True)
class Title:
    level: int
    span: Span


@dataclass(frozen=True)
class Grid:
    rows: list[list[Span]]
    """The first is the header."""
    caption: Span | None = None


Block = Title | Span | Grid


@dataclass
class Page:
    raw: str
    left_out: Collection[int] = ()
    """Lines that another reader has taken."""

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.raw))]

    @cached_property
    def shown(self) -> str:
        def hidden(found: re.Match[str]) -> str:
            return HIDDEN * len(found[0])

        def hidden_tag(found: re.Match[str]) -> str:
            name = found["name"].lower()
            gap = "\n" if name in _BREAKS else " " if name in ("br", "td", "th") else HIDDEN
            return gap + HIDDEN * (len(found[0]) - 1)

        text = _UNSEEN.sub(hidden, self.raw)
        return _MARKUP.sub(hidden, _TAG.sub(hidden_tag, text))

    def place(self, offset: int) -> tuple[int, int]:
        """Line and column, from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def span(self, start: int, end: int) -> Span:
        seen = html.unescape(self.shown[start:end].replace(HIDDEN, ""))
        return Span(start, end, " ".join(seen.split()))

    def characters(self, span: Span) -> tuple[str, list[int]]:
        """What is seen of a span, and the offset of each of its characters, and of its end."""
        found = list(_ENTITY.finditer(self.shown, span.start, span.end))
        text = "".join(html.unescape(one[0])[:1] or " " for one in found).replace("\xa0", " ")
        return text, [*(one.start() for one in found), span.end]
