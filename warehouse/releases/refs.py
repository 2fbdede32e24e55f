"""What may change about releases after they are published: their tags, and their end.

Each change is a new numbered document, so a tag and a gc on two machines cannot both win.
This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import datetime

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.numbered import Series

REFS = Series("refs")
OF_FORMAT_1 = "releases/refs.json"
"""It stands for number 0 of the series."""


@dataclass(frozen=True)
class Refs:
    tags: dict[str, int] = field(default_factory=dict)
    expired: dict[str, str] = field(default_factory=dict)
    """Release number -> when its retention ended."""

    def tags_of(self, number: int) -> list[str]:
        return sorted(tag for tag, tagged in self.tags.items() if tagged == number)

    def ended(self, number: int) -> datetime:
        return datetime.fromisoformat(self.expired[str(number)])

    def is_expired(self, number: int) -> bool:
        return str(number) in self.expired


def load(lake: Lake) -> Refs:
    return _numbered(lake, REFS.newest(lake))


def update(lake: Lake, change: Callable[[Refs], Refs]) -> tuple[Refs, Refs]:
    """Returns them before and after. `change` is asked again if another writer came first."""
    while True:
        number = REFS.newest(lake)
        before = _numbered(lake, number)
        if (after := change(before)) == before:
            return before, after
        if REFS.add(lake, number + 1, asdict(after)):
            REFS.write_copy(lake, number + 1)
            return before, after


def _numbered(lake: Lake, number: int) -> Refs:
    if number:
        return Refs(**REFS.load(lake, number))
    try:
        return Refs(**json.loads(lake.store.get(OF_FORMAT_1) or "{}"))
    except (ValueError, TypeError) as error:
        raise PerflakeError(
            f"{lake.address}/{OF_FORMAT_1} is damaged ({error}); restore it from a backup."
        ) from None
