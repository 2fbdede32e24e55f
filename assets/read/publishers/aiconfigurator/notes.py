"""The notes that lie between aiconfigurator's tables: how they were collected, and what is reused.

They speak of "this folder", so they mean nothing outside upstream's layout.
"""

import json
import re
from typing import Any

from perflake.assets.read.publishers.aiconfigurator.layout import folder_target
from perflake.assets.read.reading import Format, Reading
from perflake.assets.read.text import yaml_nodes
from perflake.assets.read.text.yaml_nodes import Node
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations.tables import COLLECTIONS, REUSE
from perflake.warehouse.storage.content import Content, Text


def read(content: Content, path: str) -> Reading | None:
    target = folder_target(path)
    if not target or not isinstance(content, Text):
        return None

    def reading(table: Relation, rows: list[dict[str, Any]]) -> Reading | None:
        frame = table.frame(target | row for row in rows)
        return Reading(len(rows), records={table.name: frame}) if rows else None

    # Before 0.11 the notes were marker files of free text.
    prose = " ".join(content.text.split())
    if path.endswith("/INCOMPLETE.txt"):
        details = json.dumps({"note": prose})
        return reading(COLLECTIONS, [{"status": "incomplete", "details": details, "source_row": 1}])
    if path.endswith("/SHARED_LAYER_REUSE.txt"):
        return reading(REUSE, [{"reason": prose, "source_row": 1}])

    if not re.search(r"(?m)^schema_version:", content.text):
        return None
    top = yaml_nodes.parse(content.text).mapping("the file")
    if "tables" in top:
        tables = top.pop("tables").mapping("tables")
        return reading(COLLECTIONS, [_collection(*table, top) for table in tables.items()])
    return reading(REUSE, [*map(_reuse, top["reuse"].sequence())]) if "reuse" in top else None


def _text(pairs: dict[str, Node], key: str) -> str | None:
    return pairs[key].text(key) if key in pairs else None


def _collection(table: str, node: Node, shared: dict[str, Node]) -> dict[str, Any]:
    own = node.mapping(table)
    runtime = shared["runtime"].mapping("runtime") if "runtime" in shared else {}
    rows = _text(own, "rows") or ""
    return {
        "op": table.removesuffix("_perf"),
        "stated_rows": int(rows) if re.fullmatch(r"[0-9]{1,15}", rows) else None,
        "image": _text(runtime, "image"),
        "details": json.dumps({key: value.plain() for key, value in (shared | own).items()}),
        "source_row": node.line,
        **{key: _text(own, key) for key in ("status", "collected_at", "collector_ref")},
    }


def _reuse(node: Node) -> dict[str, Any]:
    own = node.mapping("an entry of reuse")
    return {
        "op": (_text(own, "table") or "").removesuffix("_perf") or None,
        "source_row": node.line,
        **{key: _text(own, key) for key in ("from_version", "reason")},
    }


FORMAT = Format("upstream_notes", "aiconfigurator's collection notes", read, "records", version=1)
