"""YAML as text with line numbers. No type is guessed, so `1.10` and `no` stay as written."""

import re
from dataclasses import dataclass

import yaml

from perflake.warehouse.errors import BadFile
from perflake.warehouse.storage.nesting import (
    MAX_YAML_BYTES,
    MAX_YAML_DEPTH,
    YAML_LOADER,
    refuse_deep_yaml,
)

# Nodes are counted with their aliases expanded, because aliases can multiply without end.
_MAX_NODES = 200_000


@dataclass(frozen=True)
class Node:
    line: int
    value: "str | list[Node] | dict[str, Node] | None"
    text_lines: range = range(0)
    """Those that a single value's text stands on."""

    def lines(self) -> set[int]:
        """Those of its key and of all that it holds. An alias brings those of its anchor."""
        held = self.value.values() if isinstance(self.value, dict) else self.value
        inner = () if isinstance(held, str | None) else map(Node.lines, held)
        return {self.line, *self.text_lines}.union(*inner)

    def plain(self) -> object:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def mapping(self, what: str) -> "dict[str, Node]":
        if not isinstance(self.value, dict | None):
            raise BadFile(f"{what} must be `key: value` pairs.", self.line)
        return self.value or {}

    def sequence(self) -> "list[Node]":
        """A lone value is a list of one."""
        return self.value if isinstance(self.value, list) else [self] if self.value else []

    def text(self, what: str) -> str | None:
        if not isinstance(self.value, str | None):
            raise BadFile(f"{what} must be a single value.", self.line)
        return self.value


def parse(text: str) -> Node:
    if len(text) > MAX_YAML_BYTES:
        raise BadFile(f"it is over the limit of {MAX_YAML_BYTES >> 20} MiB for YAML. Split it.")
    text = re.sub(r"(?m)^```\w*[ \t]*$", "", text)  # A paste from a chat brings its fence.
    refuse_deep_yaml(text)  # The composer recurses, and would overflow the stack.
    try:
        root = yaml.compose(text, YAML_LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or error
        if mark and "\t" in text.split("\n")[min(mark.line, text.count("\n"))]:
            cause = "the line has a tab, and YAML is indented with spaces"
        raise BadFile(f"it is not valid YAML: {cause}.", mark.line + 1 if mark else None) from None
    budget = iter(range(_MAX_NODES))

    def convert(node: yaml.Node, line: int, depth: int) -> Node:
        if next(budget, None) is None or depth > MAX_YAML_DEPTH:
            raise BadFile("its aliases expand without end.", line)
        if isinstance(node, yaml.SequenceNode):
            return Node(line, [convert(n, n.start_mark.line + 1, depth + 1) for n in node.value])
        if isinstance(node, yaml.ScalarNode):
            is_null = not node.style and node.value in ("", "~", "null", "Null", "NULL")
            # A block of text ends at the start of the next line.
            last = node.end_mark.line + bool(node.end_mark.column)
            text_lines = range(node.start_mark.line + 1, last + 1)
            return Node(line, None if is_null else node.value.strip(), text_lines)
        pairs: dict[str, Node] = {}
        for key, value in node.value:
            name, key_line = str(key.value), key.start_mark.line + 1
            if name in pairs:
                raise BadFile(f"the key {name!r} is there twice.", key_line)
            pairs[name] = convert(value, key_line, depth + 1)
        for merged in pairs.pop("<<", Node(line, None)).sequence():
            pairs = merged.mapping("<<") | pairs
        return Node(line, pairs)

    return convert(root, 1, 0) if root else Node(1, None)
