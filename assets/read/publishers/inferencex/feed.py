"""The answers of InferenceX's API as lists of rows, which come and go from one day to the next."""

import re

from perflake.assets.read.text import json_nodes
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.record import at

# A row keeps these when its set-up or its rates are corrected, and a new run has others.
_MEASUREMENT = ("date", "conc", "metrics.median_ttft", "metrics.median_e2el")


def rows_in(text: str) -> list[Node]:
    """None are found in a text that is no such answer."""
    if not (re.match(r"\s*\[", text) and '"tput_per_gpu"' in text):
        return []
    rows = (row for top in json_nodes.scan(text) for _, row in top.children())
    return [row for row in rows if at(row.value, "metrics.tput_per_gpu") is not None]


def vanished(earlier: str, now: str) -> list[Node]:
    """The rows of an earlier answer that a newer one lacks."""

    def measurement(row: Node) -> str:
        return repr([at(row.value, path) for path in _MEASUREMENT])

    still_there = {*map(measurement, rows_in(now))}
    return [row for row in rows_in(earlier) if still_there and measurement(row) not in still_there]
