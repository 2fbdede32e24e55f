"""One reader per file format: content in, rows out, with no I/O of its own.

A reader is a module here with a `FORMAT`. Nothing else has to be edited to add one.
"""

import importlib
import pkgutil
from functools import cache

from perflake.assets.read.reading import Format, Reading
from perflake.warehouse.errors import BadFile, UnknownFormat
from perflake.warehouse.storage.content import Content, Text, is_html


@cache
def formats() -> dict[str, Format]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    found = [module.FORMAT for module in modules if hasattr(module, "FORMAT")]
    return {form.name: form for form in sorted(found, key=lambda form: form.order)}


def recognise(content: Content, path: str) -> tuple[Format, Reading]:
    """Read a file with the first reader that knows its content."""
    is_page = isinstance(content, Text) and is_html(content.text)
    for form in formats().values():
        if (form.reads_pages or not is_page) and (reading := form.read(content, path)) is not None:
            if reading.rows_in == 0:
                raise BadFile(f"it is {form.description} with no rows; it may be truncated.")
            return form, reading
    if is_page:
        raise UnknownFormat("it is an HTML page without results, perhaps an error or sign-in page.")
    known = "; ".join(form.description for form in formats().values())
    raise UnknownFormat(f"unknown format. perflake reads: {known}.")
