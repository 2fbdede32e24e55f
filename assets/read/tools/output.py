"""What benchmark tools write: alone in a file, appended to one, or pasted into a document."""

import re
from collections.abc import Iterator
from dataclasses import replace

from perflake.assets.read import known_tools
from perflake.assets.read.prose import document
from perflake.assets.read.reading import Format, Reading, Run
from perflake.assets.read.text import json_nodes
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.record import malformed
from perflake.warehouse.errors import UnknownFormat
from perflake.warehouse.storage.content import Content, Text

# Runs are looked for inside this many wrappers, such as {"data": {"results": [...]}}.
_DEEPEST = 3


def read(content: Content, path: str) -> Reading | None:
    if not isinstance(content, Text):
        return None
    if any(re.search(t.warm_up_paths, path) for t in known_tools().values() if t.warm_up_paths):
        raise UnknownFormat("it holds a benchmark's warm-up, which is no run.")
    nodes = list(json_nodes.scan(content.text)) if _has_a_tools_key(content.text) else []
    runs = [run for node in nodes for run in _within(node)]
    json_lines = sum(node.text.count("\n") + 1 for node in nodes)
    if not (json_nodes.is_json(content.text) and json_lines >= content.height):
        runs += (run for tool in known_tools().values() for run in tool.from_text(content))
    if not any(run.tool for run in runs):
        return None
    if len(publishers := {run.publisher for run in runs if run.tool}) == 1 and any(publishers):
        return Reading(len(runs), runs=runs, publisher=publishers.pop())
    taken = [(run.source_row, run.text) for run in runs] + [(n.line, n.text) for n in nodes]
    around = document.around(
        content,
        {n for line, text in taken for n in range(line, line + 1 + (text or "").count("\n"))},
        runs,
    )
    in_order = sorted([*runs, *around.runs], key=lambda run: run.source_row)
    return replace(around, rows_in=around.rows_in + len(runs), runs=in_order)


def _has_a_tools_key(text: str) -> bool:
    keys = "|".join(key for tool in known_tools().values() for key in tool.json_keys)
    return bool(re.search(rf'"(?:{keys})"\s*:', text))


def _within(node: Node, depth: int = 0) -> Iterator[Run]:
    """The runs of a JSON value. A broken line is a run of no tool, which goes to the quarantine."""
    if isinstance(node.value, dict):
        for tool in known_tools().values():
            if runs := tool.from_json(node):
                yield from runs
                return
    if depth < _DEEPEST and node.value is not None and _has_a_tools_key(node.text):
        for _, child in node.children():
            yield from _within(child, depth + 1)
    elif node.value is None and depth == 0:
        yield malformed("", node.line, "The line is not valid JSON.", node.text)


FORMAT = Format(
    "tool_output",
    "a benchmark tool's output",
    read,
    "runs",
    version=2,
    order=2,
    reads_pages=True,
    uses_tools=True,
)
