"""What to fetch: from the words on a command line or in the Launchpad to a source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from perflake.assets.fetch.addresses import is_signed, without_secrets
from perflake.assets.fetch.given import Given
from perflake.assets.fetch.wheel import FAMILY, source_of
from perflake.warehouse.built_in_sources import PUBLIC
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.settings import (
    FolderSource,
    HttpSource,
    InboxSource,
    PackageSource,
    Settings,
    Source,
    SourceSettings,
)
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake

_LOOSE_SETTLE_S = 1.0

AD_HOC = "_ad_hoc"
"""The owner of the paths and addresses that are ingested without being configured."""


@dataclass(frozen=True)
class Request:
    name: str
    source: Source
    given: Given
    configured: bool
    owner: str
    """The source whose Dagster assets show it: a configured name, or `AD_HOC`."""


def is_url(word: str) -> bool:
    return bool(re.fullmatch(r"(?i)https?://\S+", word))


def spelled_out(words: Iterable[str], settings: Settings) -> list[str]:
    """The words, once each, with the public sources in place of `public`."""
    is_a_group = PUBLIC not in settings.sources
    named = (settings.public if word == PUBLIC and is_a_group else [word] for word in words)
    return list(dict.fromkeys(word for several in named for word in several))


def resolve(word: str, lake: Lake, settings: Settings, given: Given) -> Request:
    """A configured name wins over a path; `./name` gives the path."""
    if configured := settings.sources.get(word):
        return Request(word, configured, given.over(configured), True, word)
    if is_url(word):
        return Request(_name_of(word, lake), HttpSource(url=word), given, False, AD_HOC)
    word = word.removeprefix(lake.host_prefix)
    if not Path(word).expanduser().exists() and (package := _package_in(word)):
        owner = package if package in settings.sources else AD_HOC
        return Request(package, PackageSource(requirement=word), given, False, owner)

    source, owner = FolderSource(path=Path(word), settle_s=_LOOSE_SETTLE_S), AD_HOC
    inbox = settings.sources["inbox"]
    if source.path.is_relative_to(lake.inbox) and isinstance(inbox, InboxSource):
        shared = {name: getattr(inbox, name) for name in SourceSettings.model_fields}
        source, owner = source.model_copy(update=shared), "inbox"
        given = given.over(inbox, keeps_earlier=True)
    # A bucket's inbox is in a folder that means nothing to other machines.
    is_relative = owner == "inbox" and lake.is_in_a_bucket
    path = source.path.relative_to(lake.root) if is_relative else source.path
    return Request(f"{lake.host_prefix}{path}", source, given, False, owner)


def _name_of(url: str, lake: Lake) -> str:
    """A lake may know a signed address by a name that has a signature's date. It keeps that."""
    name = without_secrets(url)
    if not is_signed(url):
        return name
    held = Snapshot.newest(lake)[FILES]["source"].unique()
    return max((one for one in held if is_url(one) and without_secrets(one) == name), default=name)


def _package_in(word: str) -> str | None:
    """A mistyped file name must not become a download, so a bare word is rarely a package."""
    try:
        requirement = Requirement(word)
    except InvalidRequirement:
        return None
    name = source_of(requirement.name)
    return name if requirement.specifier or name in FAMILY else None
