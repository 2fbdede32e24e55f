"""Looking up one file's names in the catalog, and remembering which were looked up."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, cast

import polars as pl

from perflake.validations.problems import Severity, gather, note
from perflake.warehouse.catalog.names import Catalog, Kind, slug

_UNSTATED = {"", "unspecified", "unknown", "none", "n_a", "null", "tbd"}
_COUNT_FIRST = re.compile(r"(?P<count>\d{1,6})\s*[x×*]\s*(?P<device>\D.*|\d{4}.*)", re.IGNORECASE)
_COUNT_LAST = re.compile(
    r"(?P<device>.+?)(?:\s+\(?x|\s*\(?×|(?<=\d)x)\s*(?P<count>\d{1,6})\)?", re.IGNORECASE
)

_IF_UNKNOWN: dict[Kind, tuple[Severity, str]] = {
    "hardware": ("warning", "It has no peaks to check against. Add the device, or an alias, to"),
    "framework": ("info", "If it is another spelling, add an alias to"),
    "dtype": ("info", "If it is another spelling, add an alias to"),
}


def is_stated(name: str | None) -> bool:
    return name is not None and slug(name) not in _UNSTATED


def device_and_count(hardware: str) -> tuple[str, int | None]:
    """`8x H200` is eight of `H200`. The x of `MI355X` is not a count's."""
    hardware = re.sub(r"(?i)(?<=\w)\s+GPUs?$", "", hardware)
    found = _COUNT_FIRST.fullmatch(hardware) or _COUNT_LAST.fullmatch(hardware)
    return (found["device"], int(found["count"])) if found else (hardware, None)


@dataclass
class Names:
    catalog: Catalog
    used: set[str] = field(default_factory=set)
    _unknown: dict[tuple[Kind, str], str] = field(default_factory=dict)
    _answered: dict[tuple[Kind, str | None, bool], str | None] = field(default_factory=dict)

    def canonical(self, kind: Kind, name: str | None, report: bool = True) -> str | None:
        if (question := (kind, name, report)) not in self._answered:
            self._answered[question] = self._look_up(*question)
        return self._answered[question]

    def _look_up(self, kind: Kind, name: str | None, report: bool) -> str | None:
        if name is None or not is_stated(name):
            return None
        self.used.add(f"{kind}:{name}")
        canonical = self.catalog.canonical(kind, name)
        is_cpu = (canonical or "").startswith("cpu_")  # Nobody expects a CPU in the catalog.
        if report and canonical and not is_cpu and not self.catalog.knows(kind, name):
            self._unknown.setdefault((kind, canonical), name)
        return canonical

    def findings(self) -> pl.DataFrame:
        return gather(
            *(
                note(
                    f"unknown_{kind}",
                    _IF_UNKNOWN[kind][0],
                    f"The {kind} '{name}' is not in the catalog, and is kept as {canonical}. "
                    f"{_IF_UNKNOWN[kind][1]} perflake.toml.",
                )
                for (kind, canonical), name in sorted(self._unknown.items())
            )
        )


def answers(catalog: Catalog, used: Iterable[str]) -> list[Any]:
    """All that the catalog says about some names. A file's reading depends on no more of it."""
    said = []
    for entry in sorted(used):
        kind, _, name = entry.partition(":")
        canonical = catalog.canonical(cast(Kind, kind), name)
        device = catalog.devices.get(canonical or "") if kind == "hardware" else None
        figures = device and device.model_dump(exclude={"aliases", "label", "notes", "source"})
        said.append((entry, canonical, catalog.knows(cast(Kind, kind), name), figures))
    return said
