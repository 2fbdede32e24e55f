"""What a fetcher hands back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perflake.assets.fetch.wheel import source_of
from perflake.warehouse import ids
from perflake.warehouse.errors import PerflakeError

GIVEN = "set"


@dataclass(frozen=True)
class RawFile:
    """A file whose bytes are in the lake."""

    source: str
    name: str
    sha256: str
    size_bytes: int
    origin: str
    path: str
    licence: str | None = None
    credit: str | None = None
    given: dict[str, Any] | None = None
    """By `--set` or its source's `set`. None keeps what was given for these same bytes before."""
    context: dict[str, tuple[Any, str]] = field(default_factory=dict)
    """From sidecars and path patterns, each value with its origin. It wins, being more specific."""
    asked_for: bool = False
    """Named by the user, so that an unknown format is refused and not just skipped."""
    overridden: dict[str, Any] | None = None
    """By `--override` or its source's `override`. None keeps what these bytes had before."""
    mapped: dict[str, str] | None = None
    """By `--map` or its source's `map`. None keeps what these bytes had before."""
    inferred: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What its path and the files beside it say, by origin. The first counts most."""

    @property
    def file_id(self) -> str:
        return ids.file_id(self.source, self.name, self.sha256)

    @property
    def supplied(self) -> dict[str, Any]:
        return (self.given or {}) | {key: value for key, (value, _) in self.context.items()}

    @property
    def told(self) -> dict[str, Any]:
        """All that is said of it outside its bytes, and that its rows therefore depend on."""
        more = {"override": self.overridden, "map": self.mapped, "near": [*self.inferred.items()]}
        return self.supplied | {key: value for key, value in more.items() if value}

    @property
    def supplied_by(self) -> dict[str, str]:
        origins = {key: origin for key, (_, origin) in self.context.items()}
        return dict.fromkeys(self.given or (), GIVEN) | origins


@dataclass(frozen=True)
class Refusal:
    """A file that was not read. What the lake holds under its name stays."""

    source: str
    name: str
    """Empty when the file is all of the source."""
    reason: str
    sha256: str | None = None
    skipped: bool = False
    """It is passed over, which is no failure."""

    @property
    def label(self) -> str:
        is_the_source = not self.name or self.source.endswith(f"/{self.name}")
        return self.source if is_the_source else f"{self.source}: {self.name}"


@dataclass
class Fetched:
    """All that one source has now."""

    source: str
    files: list[RawFile] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    revision: str | None = None
    error: str | None = None
    complete: bool = True
    """Whether a file that is not listed is gone from the source."""
    loose: bool = False
    """A folder that is not configured: each file in it is a source of its own."""
    notes: list[str] = field(default_factory=list)
    """What whoever runs the fetch should be warned of."""

    @property
    def is_a_package(self) -> bool:
        """Its revision is then its name and version, however its wheel was reached."""
        return bool(self.revision and source_of(self.revision.partition(" ")[0]) == self.source)

    @property
    def label(self) -> str:
        """Short, for a release's message."""
        if self.is_a_package:
            return str(self.revision)
        return Path(self.source).name + (f" {self.revision[:12]}" if self.revision else "")

    def rivals(self, other: "Fetched") -> bool:
        """Whether both claim to be one source's newest state, as two releases of a package do."""
        mine, theirs = ({file.file_id for file in one.files} for one in (self, other))
        return self.source == other.source and bool(mine and theirs) and mine != theirs

    def covers(self, source: str) -> bool:
        """Whether a source of lineage.files is this one, or a file of this loose folder."""
        return source == self.source or (self.loose and source.startswith(f"{self.source}/"))

    @property
    def sources(self) -> set[str]:
        """Its own name, and those of its files that are sources of their own."""
        return {self.source} | {f.source for f in self.files} | {r.source for r in self.refusals}


class FetchError(PerflakeError):
    """A whole source could not be fetched."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """That of the HTTP answer, if one came."""


class TryAgain(FetchError):
    """The failure may pass."""

    def __init__(self, message: str, after_s: float = 0, status: int | None = None) -> None:
        super().__init__(message, status)
        self.after_s = after_s
