"""Staging records: what each step has left in the lake for the next one.

A record is a JSON file in this machine's folder. It names the raw files and parts that it needs, so
that gc and the cache spare them.
"""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake

WHOLE = "whole"
# A run may wait between its steps, or be re-executed days later, so gc's grace period is too short.
_RUNS_KEPT_S = 7 * 24 * 3600
_MOST_PARSED = 4096

Record = TypeVar("Record")


@dataclass(frozen=True, order=True)
class Key:
    """Which files a record is about."""

    owner: str
    """The configured source that they belong to, or the name for those that belong to none."""
    selection: str = WHOLE
    """A hash of the paths or addresses that one run named, unless it fetched the source whole."""


class Records(Generic[Record]):
    """The records of one step, each a dataclass."""

    def __init__(self, step: str, kind: type[Record]) -> None:
        from pydantic import TypeAdapter  # A query that trims the cache has no use for it.

        self._step, self._adapter = step, TypeAdapter(kind)
        # A run looks at all records many times, and a busy lake has one for each run of the week.
        self._parsed = lru_cache(_MOST_PARSED)(self._parse)

    def _parse(self, data: bytes) -> Record:
        return self._adapter.validate_python(json.loads(data)["record"])

    def _path(self, lake: Lake, key: Key) -> Path:
        return lake.staging / key.owner / f"{key.selection}.{self._step}.json"

    def save(self, lake: Lake, key: Key, record: Any, needs: Iterable[str]) -> None:
        envelope = {"needs": sorted({*needs}), "record": asdict(record)}
        atomic.write(self._path(lake, key), json.dumps(envelope).encode())

    def load(self, lake: Lake, key: Key) -> Record | None:
        """None also for a record that is damaged or of another version: a fetch replaces it."""
        with suppress(FileNotFoundError, ValueError, KeyError):
            return self._parsed(self._path(lake, key).read_bytes())
        return None

    def of_owner(self, lake: Lake, owner: str) -> dict[Key, Record]:
        paths = sorted((lake.staging / owner).glob(f"*.{self._step}.json"))
        keys = (Key(owner, path.name.partition(".")[0]) for path in paths)
        return {key: record for key in keys if (record := self.load(lake, key)) is not None}


def needs_by_record(lake: Lake) -> dict[Path, list[str]]:
    """The names of the raw files and parts that each record needs."""
    found = {}
    for path in lake.staging.glob("*/*.json"):
        with suppress(FileNotFoundError, ValueError, KeyError):
            found[path] = json.loads(path.read_bytes())["needs"]
    return found


def needed(lake: Lake) -> set[str]:
    return {name for names in needs_by_record(lake).values() for name in names}


def forget_old_runs(lake: Lake) -> None:
    """Delete old records of single runs. Those of whole sources stay until they are replaced."""
    for path in sorted(lake.staging.glob("*/*.json")):
        with suppress(FileNotFoundError):
            if (
                not path.name.startswith(WHOLE)
                and time.time() - path.stat().st_mtime > _RUNS_KEPT_S
            ):
                path.unlink()
