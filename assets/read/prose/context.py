"""The set-up that a document states around a table: in headings, and in lines like `GPU: H100`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from perflake.assets.read.text.mentions import length, mentioned, narrowed
from perflake.assets.read.text.page import Block, Grid, Span, Title
from perflake.assets.read.text.vocabulary import setup_field
from perflake.warehouse.catalog.setup import Setup

_NAMES = ("model", "hardware", "framework", "precision")
# In running text "Context: 32k" is more often a limit of the model than a length that was run.
_COUNTS = ("concurrency", "input_tokens", "output_tokens", "gpu_count", "tensor_parallel")
_PAIR = re.compile(r"[-•\s]*([\w /]{2,24})[:：]\s*(.{1,100})")
_LONGEST_CAPTION = 160


def with_context(blocks: Sequence[Block]) -> Iterator[tuple[Block, Setup, str]]:
    """Each block with its set-up, and with the text that introduces it."""
    # A statement holds in its section. It holds everywhere if the document makes no other.
    everywhere: dict[str, set[object]] = defaultdict(set)
    for block in blocks:
        for key, value in _stated(block).spoken_of.items():
            everywhere[key].add(value)
    agreed = Setup.of({key: values.pop() for key, values in everywhere.items() if len(values) == 1})
    sections = [(0, agreed, "")]
    before: Block | None = None
    for block in blocks:
        if isinstance(block, Title):
            sections = [section for section in sections if section[0] < block.level]
            setup = narrowed(sections[-1][1], mentioned(block.span.text))
            sections.append((block.level, setup, block.span.text))
        level, setup, title = sections[-1]
        sections[-1] = (level, setup := setup | _stated(block), title)
        caption = (block.caption or _as_caption(before)) if isinstance(block, Grid) else None
        if caption:
            setup, title = narrowed(setup, mentioned(caption.text)), f"{caption.text}; {title}"
        yield block, setup, title
        before = block


def _as_caption(block: Block | None) -> Span | None:
    """A short line above a table, unless it is a sentence, which may be about anything."""
    is_short = isinstance(block, Span) and len(block.text) <= _LONGEST_CAPTION
    return block if isinstance(block, Span) and is_short and block.text[-1:] not in ".。" else None


def _stated(block: Block) -> Setup:
    pairs = []
    if isinstance(block, Span) and (pair := _PAIR.fullmatch(block.text)):
        pairs = [(pair[1], pair[2])]
    elif isinstance(block, Grid):
        pairs = [(row[0].text, row[1].text) for row in block.rows[1:] if len(row) == 2]
    values: dict[str, object] = {}
    for label, text in pairs:
        if (name := setup_field(label)) in _COUNTS:
            values[name] = length(text)
        elif name in _NAMES:
            is_one_word = re.fullmatch(r"[\w./-]+", text)
            values[name] = text if is_one_word else mentioned(text).stated.get(name)
            if name == "framework":
                values["framework_version"] = mentioned(text).framework_version
    return Setup.of(values)
