"""Numbered documents, each written once and only if absent. That is how writers agree.

A document has a checksum, and a second copy that is written after it. The copy gives away a
document that has gone missing, and mends one that is damaged.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from perflake.warehouse.errors import Damaged
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake

Document = dict[str, Any]

_NAME = re.compile(r"[a-z]+/(\d+)\.(json|copy)")


def checksum(document: Document) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Series:
    folder: str

    def key(self, number: int) -> str:
        return f"{self.folder}/{number:06d}.json"

    def copy_key(self, number: int) -> str:
        return f"{self.folder}/{number:06d}.copy"

    def newest(self, lake: Lake) -> int:
        """0 if there is none. The last answer is kept only to shorten the listing."""
        hint, known = lake.cache / f"newest-in-{self.folder}", 0
        with suppress(OSError, ValueError):
            known = int(hint.read_bytes())
        found = self._highest(lake, known) or (known and self._highest(lake, 0))
        if found != known:
            with suppress(OSError):  # A lake that we may not write to can still be read.
                atomic.write(hint, b"%d" % found)
        return found

    def _highest(self, lake: Lake, at_least: int) -> int:
        entries = lake.store.list(self.folder, f"{self.folder}/{at_least:06d}")
        return max((int(name[1]) for e in entries if (name := _NAME.fullmatch(e.key))), default=0)

    def add(self, lake: Lake, number: int, document: Document) -> bool:
        """False if another writer took the number. Its copy is left to `write_copy`."""
        sealed = document | {"checksum": checksum(document)}
        return lake.store.create(self.key(number), json.dumps(sealed, indent=1).encode())

    def has_copy(self, lake: Lake, number: int) -> bool:
        return lake.store.size(self.copy_key(number)) is not None

    def write_copy(self, lake: Lake, number: int) -> None:
        lake.store.put(self.copy_key(number), read(lake, self.key(number))[0])

    def load(self, lake: Lake, number: int) -> Document:
        return read(lake, self.key(number))[1]

    def salvage(self, lake: Lake, number: int) -> tuple[bytes, Document] | None:
        """The document from whichever of its two files is whole."""
        for key in (self.key(number), self.copy_key(number)):
            with suppress(Damaged):
                return read(lake, key)
        return None


def read(lake: Lake, key: str) -> tuple[bytes, Document]:
    if (data := lake.store.get(key)) is None:
        raise Damaged(f"{lake.address}/{key}", "is missing")
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        document = json.loads(data)
        if document.pop("checksum") == checksum(document):
            return data, document
    raise Damaged(f"{lake.address}/{key}", "does not match its checksum")
