"""A file's recipe: a hash of everything besides its bytes that decides what is loaded from it.

When a reader, a check or a catalog entry changes, so does the recipe of each file that it affects,
and the next ingest reads those files again from their stored bytes.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import perflake
from perflake.assets.read import formats
from perflake.assets.stage.names import answers
from perflake.warehouse import ids
from perflake.warehouse.catalog.names import Catalog

_ROOT = Path(perflake.__file__).parent
_IMPORT = re.compile(r"^from perflake\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)

# Their own code shapes every file's rows, but their imports lead to every reader and check.
_COMMON = ("assets.stage.parsing", "assets.stage.loading")
_AFTER_READING = {
    "kernels": ("assets.stage.kernels", "validations.rows.kernels"),
    "runs": ("assets.stage.serving", "validations.rows.serving"),
    "records": (),
}


def recipe(
    format: str, names_used: Iterable[str], supplied: Mapping[str, Any], catalog: Catalog
) -> str:
    return ids.digest(_code_of(format), answers(catalog, names_used), supplied)


@cache
def _code_of(format: str) -> str:
    if (form := formats().get(format)) is None:
        return "no such reader"
    reader = form.read.__module__.removeprefix("perflake.")
    modules = sorted({*_COMMON, *_with_imports(reader, *_AFTER_READING[form.yields])})
    return hashlib.sha256("".join(map(_source, modules)).encode()).hexdigest()


@cache
def _source(module: str) -> str:
    """Empty for a package, and for a name that is no module."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text("utf-8") if path.is_file() else ""


def _with_imports(*modules: str) -> set[str]:
    found, pending = set(), list(modules)
    while pending:
        if (module := pending.pop()) not in found and _source(module):
            found.add(module)
            for parent, names in _IMPORT.findall(_source(module)):
                pending += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return found


def code_version() -> str:
    return "1"
