"""What benchmark tools write: alone in a file, appended to one, or pasted into a document."""

import re
from collections.abc import Iterator
from dataclasses import replace

from perflake.assets.read import document
from perflake.assets.read.reading import Format, Reading
from perflake.assets.read.tools import (
    aiperf,
    bench_serve,
    guidellm,
    inferencex,
    json_nodes,
    llama_bench,
    mlperf,
)
from perflake.assets.read.tools.draft import Draft
from perflake.assets.read.tools.json_nodes import Node
from perflake.warehouse.storage.content import Content, Text

_WITH_JSON = (inferencex, bench_serve, aiperf, guidellm, llama_bench, mlperf)
_WITH_TEXT = (bench_serve, aiperf, llama_bench, mlperf)
_A_JSON_KEY = re.compile(f'"(?:{"|".join(tool.JSON_KEYS for tool in _WITH_JSON)})"\\s*:')
_DEEPEST = 3  # wrappers such as {"data": {"results": [...]}}


def read(content: Content, path: str) -> Reading | None:
    if not isinstance(content, Text):
        return None
    nodes = list(json_nodes.scan(content.text)) if _A_JSON_KEY.search(content.text) else []
    drafts = [draft for node in nodes for draft in _within(node)]
    if not (nodes and json_nodes.is_json(content.text) and _is_all(nodes, content)):
        drafts += (draft for tool in _WITH_TEXT for draft in tool.from_text(content))
    if all(draft.tool == "" for draft in drafts):
        return None
    runs = sorted((draft.run() for draft in drafts), key=lambda run: run.source_row)
    taken = [(run.source_row, run.text) for run in runs] + [(n.line, n.text) for n in nodes]
    around = document.claims_around(
        content,
        {n for line, text in taken for n in range(line, line + 1 + (text or "").count("\n"))},
    )
    return replace(around, rows_in=around.rows_in + len(runs), runs=runs)


def _is_all(nodes: list[Node], content: Text) -> bool:
    return sum(node.text.count("\n") + 1 for node in nodes) >= content.height


def _within(node: Node, depth: int = 0) -> Iterator[Draft]:
    """The runs of a JSON value. A broken line is a run of no tool, which goes to the quarantine."""
    if isinstance(node.value, dict):
        for tool in _WITH_JSON:
            if drafts := tool.from_json(node):
                yield from drafts
                return
    if depth < _DEEPEST and node.value is not None and _A_JSON_KEY.search(node.text):
        for _, child in node.children():
            yield from _within(child, depth + 1)
    elif node.value is None and depth == 0:
        draft = Draft("", {}, node.line, node.text)
        draft.fail("malformed_row", "The line is not valid JSON.")
        yield draft


FORMAT = Format("tool_output", "a benchmark tool's output", read, "runs", order=2, reads_pages=True)
