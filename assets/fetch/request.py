"""What to fetch: from the words on a command line or in the Launchpad to a source."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from packaging.requirements import InvalidRequirement, Requirement

from perflake.assets.fetch.wheel import FAMILY, source_of
from perflake.warehouse.settings import (
    FolderSource,
    HttpSource,
    PackageSource,
    Settings,
    Source,
    Supplied,
)

_SECRET_PARAMETER = re.compile(
    r"(?i)((?:^|&)[^=&]*(?:token|key|sig|secret|pass|auth|credential)[^=&]*=)[^&]*"
)
_LOOSE_SETTLE_S = 1.0


@dataclass(frozen=True)
class Request:
    name: str
    source: Source
    supplied: dict[str, Any] | None
    configured: bool


def without_secrets(url: str) -> str:
    """An address as it may appear in logs and lineage."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "an invalid address"
    query = _SECRET_PARAMETER.sub(r"\1***", parts.query)
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query))


def is_url(word: str) -> bool:
    return bool(re.fullmatch(r"(?i)https?://\S+", word))


def resolve(word: str, settings: Settings, supplied: Supplied) -> Request:
    """A configured name wins over a path; `./name` gives the path."""
    if configured := settings.sources.get(word):
        return Request(word, configured, configured.supplied.values() | supplied.values(), True)
    source: Source
    if is_url(word):
        name, source = without_secrets(word), HttpSource(url=word)
    elif not Path(word).expanduser().exists() and (package := _package_in(word)):
        name, source = package, PackageSource(requirement=word)
    else:
        source = FolderSource(path=Path(word), settle_s=_LOOSE_SETTLE_S)
        name = str(source.path)
    return Request(name, source, supplied.values() or None, False)


def _package_in(word: str) -> str | None:
    """A mistyped file name must not become a download, so a bare word is rarely a package."""
    try:
        requirement = Requirement(word)
    except InvalidRequirement:
        return None
    name = source_of(requirement.name)
    return name if requirement.specifier or name in FAMILY else None
