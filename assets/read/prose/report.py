"""perflake's own YAML report: a set-up, and its figures with their conditions.

docs/formats.md describes it. A mistake in one run quarantines that run; one above the runs
refuses the file.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import polars as pl

from perflake.assets.read.reading import Figure, Format, Reading, Run
from perflake.assets.read.tables.table import Heading, Table
from perflake.assets.read.text import yaml_nodes
from perflake.assets.read.text.vocabulary import figure_meaning
from perflake.assets.read.text.yaml_nodes import Node
from perflake.validations.problems import NO_PROBLEMS, Problem, gather, note
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.relation import Column, real
from perflake.warehouse.catalog.setup import SETUP_COLUMNS, Setup
from perflake.warehouse.errors import BadFile
from perflake.warehouse.storage.content import Content, Text

_EDITION = "1"

_TOP_KEYS = ("perflake_report", "title", "credit", "url", "licence", "setup", "caveats", "runs")
# A hosted service does not share these with the reporter's own machines.
_MACHINE = ("hardware", "gpu_count", "framework", "framework_version", "precision", "speculation")
_LOAD = ("input_tokens", "output_tokens", "context_tokens", "concurrency")
_CONDITIONS = ("warmth", "prompt_cache", "deployment", "variant", "measured_on")
_SETUP_KEYS = ("model", *_MACHINE, *_LOAD, *_CONDITIONS)


@dataclass(frozen=True)
class _Described:
    setup: Setup
    approximate: frozenset[str]
    """The fields that a `~` marks."""
    nodes: Mapping[str, Node]


def read(content: Content, path: str) -> Reading | None:
    marker = r"""(?m)^[\s{]*["']?perflake_report["']?\s*:"""
    if not isinstance(content, Text) or not re.search(marker, content.text[:100_000]):
        return None
    top = _keys(yaml_nodes.parse(content.text), "the report", _TOP_KEYS)
    about = {key: top[key].text(key) for key in _TOP_KEYS[:5] if key in top}
    if about.get("perflake_report") != _EDITION:
        raise BadFile(f"this perflake reads only `perflake_report: {_EDITION}`.")
    shared = _described(_keys(top["setup"], "setup", _SETUP_KEYS) if "setup" in top else {})
    caveats = _caveats(top)
    extra = {key: value for key in ("title", "url") if (value := about.get(key))}

    nodes = top["runs"].sequence() if "runs" in top else []
    if len({node.line for node in nodes}) < len(nodes):
        raise BadFile("each run must start on a line of its own.", top["runs"].line)
    runs, rejected = [], []
    for node in nodes:
        try:
            runs.append(_run(node, shared, caveats, extra))
        except BadFile as error:
            rejected.append(note("malformed_run", "error", str(error), source_row=node.line))
    return Reading(
        len(nodes),
        runs=runs,
        rejected=gather(*rejected),
        credit=about.get("credit"),
        licence=about.get("licence"),
    )


def _keys(node: Node, what: str, allowed: Collection[str]) -> dict[str, Node]:
    pairs = {}
    for key, value in node.mapping(what).items():
        name = slug(key).replace("license", "licence")
        if name not in allowed:
            raise BadFile(f"{what} has no key {key!r}. {_hint(name, allowed)}", value.line)
        pairs[name] = value
    return pairs


def _hint(name: str, allowed: Collection[str]) -> str:
    close = get_close_matches(name, allowed, n=1)
    return f"Did you mean {close[0]}?" if close else f"It takes {', '.join(allowed)}."


def _caveats(pairs: dict[str, Node]) -> list[str]:
    nodes = pairs["caveats"].sequence() if "caveats" in pairs else []
    return [text for node in nodes if (text := node.text("a caveat"))]


def _typed(node: Node, written: str | None, column: Column) -> Any:
    """Read one value by the same rules as a cell of a table."""
    heading = Heading.of(column.name)
    cell = pl.Series(column.name, [written], dtype=pl.String)
    table = Table({heading: cell}, pl.Series([node.line]), NO_PROBLEMS)
    rows, rejected = table.typed({heading: column})
    if rows.is_empty():
        raise BadFile(rejected["explanation"][0], node.line)
    return rows[column.name][0]


def _described(pairs: dict[str, Node]) -> _Described:
    values, approximate = {}, set()
    for key in (key for key in _SETUP_KEYS if key in pairs):
        written, column = pairs[key].text(key), SETUP_COLUMNS[key]
        if written and column.type == "BIGINT" and written.startswith("~"):
            written = written[1:].strip()
            approximate.add(key)
        elif written and column.choices:
            written = slug(written)
        values[key] = _typed(pairs[key], written, column)
    return _Described(Setup.of(values), frozenset(approximate), pairs)


def _run(node: Node, shared: _Described, caveats: list[str], extra: dict[str, str]) -> Run:
    pairs = _keys(node, "a run", (*_SETUP_KEYS, "caveats", "figures"))
    own, inherited = _described(pairs), shared.setup
    if own.setup.deployment == "hosted" and inherited.deployment != "hosted":
        inherited, caveats = inherited.without(*_MACHINE), []
    setup = inherited | own.setup | Setup(caveats=(*_caveats(pairs), *caveats) or None)

    rough = own.approximate | (shared.approximate - pairs.keys())
    named = " and ".join(key for key in setup.stated if key in rough)
    words = f"The report gives {named} only roughly."
    findings = [Problem("approximate", "info", words)] if named else []

    written = pairs["figures"].mapping("figures") if "figures" in pairs else {}
    figures = [_figure(label, value) for label, value in written.items() if value.value is not None]
    if len({(figure.metric, figure.stat) for figure in figures}) < len(figures):
        raise BadFile("two figures mean the same. Make each a run of its own.", node.line)
    taken = (shared.nodes[key] for key in inherited.stated if key not in pairs)
    lines = node.lines().union(*map(Node.lines, taken))
    return Run(node.line, setup, figures, extra, findings, other_rows=lines)


def _figure(label: str, node: Node) -> Figure:
    meaning, written = figure_meaning(label), node.text(label) or ""
    if meaning is None:
        raise BadFile(f"{label!r} is not a metric. {_hint(slug(label), METRICS)}", node.line)
    unit, has_unit = meaning.metric.unit, not written[-1:].isdigit()
    if not has_unit and not meaning.unit:
        raise BadFile(f"{label} needs a unit, as in '{written} {unit}'.", node.line)
    value = _typed(
        node, written if has_unit else f"{written} {meaning.unit}", real(label, "", unit)
    )
    return Figure(meaning.metric, meaning.stat, value, label, written)


FORMAT = Format("report", "a YAML report", read, "runs", version=2)
