"""Markdown, HTML and plain text that someone wrote: runs from its tables, claims from the rest."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

import polars as pl

from perflake.assets.read.prose.claims import Proposer
from perflake.assets.read.prose.context import with_context
from perflake.assets.read.prose.grids import GridReader
from perflake.assets.read.reading import Claim, Format, Reading, Run
from perflake.assets.read.tables.rows import against_title
from perflake.assets.read.text.blocks import blocks
from perflake.assets.read.text.json_nodes import is_json
from perflake.assets.read.text.numbers import Notation
from perflake.assets.read.text.page import Block, Grid, Page, Span
from perflake.assets.read.text.vocabulary import UNIT
from perflake.validations.problems import NO_PROBLEMS, gather, note
from perflake.warehouse.errors import BadFile, UnknownFormat
from perflake.warehouse.storage.content import Content, Text

LARGEST = 8 * 2**20
MOST_CLAIMS = 2000

_MAY_HOLD_FIGURES = re.compile(
    r"(?i)t(ok\w*)?(/| per )s|tok_s|tps|ttft|tpot|\bitl|latency|throughput|e2e|\b(pp|tg) ?\d"
    r"|req\w*/s|[qr]ps|token|\d ?k?W\b|power|speed|延迟|吞吐"
)
_WITH_A_UNIT = re.compile(rf"(?<![\w.,])(\d[\d.,]*\d)\s?(?:{UNIT}|[x×%]|[KMGT]i?B)", re.IGNORECASE)
_A_TABLE = re.compile(r"(?m)^[ \t]*\||-:? ?\| ?:?-|<table")
_CODE_OR_DATA = re.compile(
    r"(?i)\.(py|ipynb|sh|js|ts|cc?|cpp|cu|h|go|rs|css|ya?ml|toml|svg|[ct]sv|jsonl?)"
)


def read(content: Content, path: str) -> Reading | None:
    if not isinstance(content, Text) or is_json(content.text):
        return None
    is_prose = not _CODE_OR_DATA.fullmatch(PurePosixPath(path).suffix)
    if not (is_prose or _A_TABLE.search(content.text, endpos=LARGEST)):
        return None
    if not _MAY_HOLD_FIGURES.search(content.text, endpos=LARGEST):
        return None
    if len(content.text) > LARGEST:
        raise UnknownFormat(
            f"it is in no known format, and over the limit of {LARGEST >> 20} MiB for a document."
        )
    runs: list[Run] = []
    claims: list[Claim] = []
    findings = [NO_PROBLEMS]
    page = Page(content.text)
    for block, found in _by_block(page):
        its_runs = [one for one in found if isinstance(one, Run)]
        runs += its_runs
        claims += (one for one in found if isinstance(one, Claim))
        if isinstance(block, Grid) and its_runs:
            header_line = page.place(block.rows[0][0].start)[0]
            findings.append(against_title(content, header_line, len(block.rows) - 1, its_runs))
            _refuse_if_cut(content, its_runs[-1])
        if len(claims) > MOST_CLAIMS:
            raise UnknownFormat(
                f"it has over {MOST_CLAIMS:,} figures to review, the limit for a document."
            )
    if not runs and not (claims and is_prose):
        return None
    return Reading(len(runs) + len(claims), runs=runs, claims=claims, findings=gather(*findings))


def claims_around(content: Text, taken: Collection[int]) -> Reading:
    """Beside a tool's own output, even a clear table is only proposed: it may sum that up."""
    claims: list[Claim] = []
    if len(taken) < content.height and len(content.text) <= LARGEST:
        for _, found in _by_block(Page(content.text, taken), "It may repeat the tool's output."):
            claims += (one for one in found if isinstance(one, Claim))
            if len(claims) > MOST_CLAIMS:
                said = f"Its text has over {MOST_CLAIMS:,} figures. None is proposed."
                return Reading(0, findings=note("too_many_claims", "info", said))
    return Reading(len(claims), claims=claims)


def _by_block(
    page: Page, reservation: str | None = None
) -> Iterator[tuple[Block, list[Run | Claim]]]:
    evidence = pl.Series(_WITH_A_UNIT.findall(page.shown), dtype=pl.String)
    proposer = Proposer(page, decimal_commas=Notation([evidence]).marks == {","})
    grids = GridReader(proposer, evidence, reservation)
    for block, setup, caption in with_context(blocks(page)):
        if isinstance(block, Grid):
            yield block, list(grids.read(block, setup, caption))
        else:
            span = block if isinstance(block, Span) else block.span
            yield block, list(proposer.claims(span, setup))


def _refuse_if_cut(content: Text, last: Run) -> None:
    """A last line without its closing bar and its line break may have lost digits too."""
    if last.source_row == content.height > 1 and not content.text.endswith("\n"):
        before, line = (text.rstrip() for text in content.lines[-2:])
        if (
            before.endswith("|")
            and line.lstrip().startswith("|")
            and line.count("|") < before.count("|")
        ):
            raise BadFile("the file is truncated in its last row. Copy it again.", content.height)


FORMAT = Format(
    "document",
    "Markdown, HTML or text with serving figures",
    read,
    "runs",
    version=1,
    order=4,
    reads_pages=True,
)
