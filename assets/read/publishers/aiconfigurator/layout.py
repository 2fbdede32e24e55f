"""How to know aiconfigurator's own files, and what their paths say, in every published layout."""

import re

import polars as pl

from perflake.assets.read.tables.table import Table

# Its collectors start every table with these columns, and write their framework in these ways.
# Someone who only borrows the header has to borrow the spelling too to be taken for them.
_HEADER = {"framework", "version", "device", "op_name", "kernel_source"}
_FRAMEWORKS = ("VLLM", "vLLM", "SGLang", "TRTLLM")

# systems/[profiles/<profile>/]data/<system>/[<family>/]<framework>/<version>/<file>
_DATA = r"(?:^|/)systems/(?:profiles/(?P<profile>.+?)/)?data/"
_FOLDERS = re.compile(
    rf"{_DATA}(?P<hardware>[^/]+)/(?:[^/]+/)?"
    r"(?P<framework>[^/]+)/(?P<framework_version>[^/]+)/[^/]+$"
)
_TABLE_NAME = re.compile(r"(?:^|/)(\w+)_perf(?:\.\w+){1,2}$")


def folder_target(path: str) -> dict[str, str]:
    """A profile times one target in a way of its own, so its tables are datasets of their own."""
    target = found.groupdict() if (found := _FOLDERS.search(path)) else {}
    if profile := target.pop("profile", None):
        target["timing_method"] = f"profile {profile}"
    return target


def is_stray(path: str) -> bool:
    """Whether a file lies among the tables without being one of them, as a test's copy does."""
    is_a_copy = re.search(r"\.(parquet|txt|csv)\.(?!gz$)\w+$", path)
    return bool(re.search(_DATA, path) and (is_a_copy or not _FOLDERS.search(path)))


def kind_in_name(path: str) -> str | None:
    found = _TABLE_NAME.search(path)
    return found[1].lower() if found else None


def is_own_table(table: Table, path: str) -> bool:
    """Whether a kernel table is in aiconfigurator's own layout.

    Outside its folders that takes its header and its spelling of the framework. Both survive a
    spreadsheet, which may change delimiters, numbers, and the case and order of the headings.
    """
    columns = {heading.key: cells for heading, cells in table.cells.items()}
    return bool(folder_target(path)) or (
        columns.keys() >= _HEADER and columns["framework"].cast(pl.String).is_in(_FRAMEWORKS).any()
    )
