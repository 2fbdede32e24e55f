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
    InboxSource,
    PackageSource,
    Settings,
    Source,
    SourceSettings,
    Supplied,
)
from perflake.warehouse.storage.lake import Lake

_SECRET_PARAMETER = re.compile(
    r"(?i)((?:^|&)[^=&]*(?:token|key|sig|secret|pass|auth|credential)[^=&]*=)[^&]*"
)
_LOOSE_SETTLE_S = 1.0

AD_HOC = "_ad_hoc"
"""The owner of the paths and addresses that are ingested without being configured."""


@dataclass(frozen=True)
class Request:
    name: str
    source: Source
    supplied: dict[str, Any] | None
    configured: bool
    owner: str
    """The source whose Dagster assets show it: a configured name, or `AD_HOC`."""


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


def resolve(word: str, lake: Lake, settings: Settings, supplied: Supplied) -> Request:
    """A configured name wins over a path; `./name` gives the path."""
    given = supplied.values()
    if configured := settings.sources.get(word):
        return Request(word, configured, configured.supplied.values() | given, True, word)
    if is_url(word):
        return Request(without_secrets(word), HttpSource(url=word), given or None, False, AD_HOC)
    if not Path(word).expanduser().exists() and (package := _package_in(word)):
        owner = package if package in settings.sources else AD_HOC
        return Request(package, PackageSource(requirement=word), given or None, False, owner)

    source, owner = FolderSource(path=Path(word), settle_s=_LOOSE_SETTLE_S), AD_HOC
    inbox = settings.sources["inbox"]
    if source.path.is_relative_to(lake.inbox) and isinstance(inbox, InboxSource):
        shared = {name: getattr(inbox, name) for name in SourceSettings.model_fields}
        source, owner = source.model_copy(update=shared), "inbox"
        given = inbox.supplied.values() | given
    return Request(str(source.path), source, given or None, False, owner)


def _package_in(word: str) -> str | None:
    """A mistyped file name must not become a download, so a bare word is rarely a package."""
    try:
        requirement = Requirement(word)
    except InvalidRequirement:
        return None
    name = source_of(requirement.name)
    return name if requirement.specifier or name in FAMILY else None
