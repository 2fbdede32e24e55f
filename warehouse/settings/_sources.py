"""The settings of each kind of source."""

import re
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from croniter import croniter
from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
)

from perflake.warehouse.catalog.publishers import ON_THE_WEB
from perflake.warehouse.settings._values import (
    Cron,
    LocalPath,
    Section,
    Supplied,
    Url,
    Word,
    beside_the_file,
)

_MISSED_TICKS = 2
_SLACK = timedelta(hours=1)


def _remote_or_local(url: str, info: ValidationInfo) -> str:
    return url if ":" in url else str(beside_the_file(Path(url), info))


def _publisher(name: str) -> str:
    if name not in ON_THE_WEB:
        raise ValueError(f"expected one of {', '.join(ON_THE_WEB)}")
    return name


def _path_pattern(pattern: str) -> str:
    keys = re.findall(r"\{([^{}]*)\}", pattern)
    if not keys or len({*keys}) < len(keys) or not {*keys} <= Supplied.model_fields.keys():
        raise ValueError(f"expected {{KEY}}, once each, for {', '.join(Supplied.model_fields)}")
    return pattern


class SourceSettings(Section):
    schedule: Cron = "0 6 * * *"
    """Cron, in UTC. An empty string means none."""
    enabled: bool = True
    """Whether "Materialize all" fetches it, and its schedule is on when Dagster first sees it."""
    retries: int = Field(default=3, ge=0, le=20)
    retry_wait_s: float = Field(default=1.0, ge=0)
    fresh_within_hours: float | None = Field(default=None, gt=0)
    mode: Literal["snapshot", "append"] = "snapshot"
    licence: str | None = None
    credit: str | None = None
    supplied: Supplied = Field(default=Supplied(), alias="set")
    override: Supplied = Supplied()
    map: dict[Word, Word] = Field(default_factory=dict)
    """For a column's heading, the field that it holds."""
    path_patterns: tuple[Annotated[str, AfterValidator(_path_pattern)], ...] = ()
    """Such as `{hardware}/{framework}/**`. The first that fits a file's name supplies context."""

    @property
    def fresh_within(self) -> timedelta | None:
        """It is stale once two ticks have passed without a fetch, and an hour for the run."""
        if self.fresh_within_hours:
            return max(timedelta(hours=self.fresh_within_hours), timedelta(minutes=1))
        if not self.schedule:
            return None
        # The longest gap within a week and a bit, or else between the first few ticks.
        start = datetime(2024, 1, 1)
        ticks, longest = croniter(self.schedule, start).all_next(datetime), timedelta()
        for count, (tick, later) in enumerate(pairwise(ticks)):
            longest = max(longest, later - tick)
            if count > 2 and later - start > timedelta(days=8):
                break
        return _MISSED_TICKS * longest + _SLACK


class BundledSource(SourceSettings):
    kind: Literal["bundled"] = "bundled"
    schedule: Cron = ""


class SweepsSource(SourceSettings):
    kind: Literal["sweeps"] = "sweeps"
    schedule: Cron = ""
    mode: Literal["append"] = "append"


class EndpointsSource(SourceSettings):
    kind: Literal["endpoints"] = "endpoints"
    schedule: Cron = ""
    mode: Literal["append"] = "append"


class InboxSource(SourceSettings):
    kind: Literal["inbox"] = "inbox"
    schedule: Cron = ""
    settle_s: float = Field(default=5.0, ge=0)


class FolderSource(SourceSettings):
    """A folder, or one file or archive."""

    kind: Literal["folder", "archive"] = "folder"
    path: LocalPath
    globs: tuple[str, ...] = ()
    settle_s: float = Field(default=2.0, ge=0)


class WebSource(SourceSettings):
    url: Url
    globs: tuple[str, ...] = ()
    token_env: str | None = None
    timeout_s: float = Field(default=60.0, gt=0)
    max_mb: float = Field(default=1024, gt=0)


class HttpSource(WebSource):
    kind: Literal["http"] = "http"


class PublicSource(WebSource):
    """The files of one of the publishers that perflake knows."""

    kind: Literal["public"] = "public"
    publisher: Annotated[str, AfterValidator(_publisher)]
    only: tuple[Word, ...] = ()
    """The models, rounds, tasks or clouds to fetch, in place of all."""
    pause_s: float = Field(default=0.25, ge=0)


class GitSource(SourceSettings):
    kind: Literal["git"] = "git"
    url: Annotated[Word, AfterValidator(_remote_or_local)]
    ref: Word = "HEAD"
    globs: tuple[str, ...] = ()
    timeout_s: float = Field(default=600.0, gt=0)


class PackageSource(SourceSettings):
    kind: Literal["package"] = "package"
    requirement: Word
    url: Url | None = None
    """A package index, in place of the one that pip is set to use."""
    timeout_s: float = Field(default=900.0, gt=0)


Source = Annotated[
    BundledSource
    | SweepsSource
    | EndpointsSource
    | InboxSource
    | FolderSource
    | HttpSource
    | PublicSource
    | GitSource
    | PackageSource,
    Field(discriminator="kind"),
]
