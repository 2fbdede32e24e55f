"""A publisher's site: polite requests for several files, each checked against its declaration."""

import json
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from perflake.assets.fetch import http
from perflake.assets.fetch.addresses import without_secrets
from perflake.assets.fetch.fetched import FetchError, TryAgain
from perflake.assets.fetch.raw_store import Place, RawStore
from perflake.assets.fetch.retries import retrying
from perflake.assets.read.tables.split import split_line
from perflake.warehouse.catalog.publishers import Publisher
from perflake.warehouse.errors import BadFile
from perflake.warehouse.settings import PublicSource
from perflake.warehouse.storage.content import Text, is_html, open_content

NOT_FOUND = (404, 410)

# After this many failures in a row the site is down, and is not asked for the rest.
_MOST_FAILURES = 3
_DEEPEST = 4
_MOST_NAMED = 12


@dataclass
class Site:
    publisher: Publisher
    source: PublicSource
    raw_store: RawStore
    _requests: int = 0
    _failures: int = 0

    def get(self, url: str, absent: Collection[int] = NOT_FOUND) -> bytes | None:
        """None if the answer has one of the statuses that mean `absent`."""
        time.sleep(self.source.pause_s if self._requests else 0)
        self._requests += 1
        source = self.source.model_copy(update={"url": url})

        def download() -> bytes:
            with http.downloaded(source, self.raw_store) as body:
                return body.read_bytes()

        try:
            return retrying(source)(download)
        except FetchError as error:
            if error.status in absent:
                return None
            # It has had its retries, so it must not lead to more for the whole source.
            is_overloaded = isinstance(error, TryAgain) and error.after_s
            raise FetchError(str(error), 429 if is_overloaded else error.status) from None

    def index(self, url: str) -> Any:
        """A JSON file that lists others, or None if the site has none."""
        try:
            return None if (data := self.get(url)) is None else json.loads(data)
        except ValueError:
            raise FetchError(f"{without_secrets(url)} is no longer JSON.") from None

    def keep(self, url: str, name: str, absent: Collection[int] = NOT_FOUND) -> bytes | None:
        """Its bytes, or no bytes if it is refused, or None if the site has no such file."""
        place = Place(self.raw_store.request.name, name, without_secrets(url), name)
        try:
            data, self._failures = self.get(url, absent), 0
        except FetchError as error:
            self._failures += 1
            if error.status == 429 or self._requests == 1 or self._failures == _MOST_FAILURES:
                raise
            self.raw_store.refuse(place, str(error))
            return b""
        if data is None or data.strip() == b"[]":
            return None
        try:
            _check_layout(self.publisher, data)
        except BadFile as error:
            self.raw_store.refuse(place, str(error))
            return b""
        self.raw_store.add_bytes(place, data)
        return data


def _check_layout(publisher: Publisher, data: bytes) -> None:
    """A general reader might take a file whose own reader no longer knows it, and misread it."""
    present = _fields(data)
    layouts = (publisher.fields(index) for index in range(len(publisher.layouts)))
    nearest = max(layouts, key=lambda fields: len(fields & present))
    if not (missing := sorted(nearest - present)):
        return
    others = sorted(present - nearest)
    likely = [one for name in missing for one in get_close_matches(name, others, 1, cutoff=0.5)]
    shown = [name[:40] for name in dict.fromkeys([*likely, *others])][:_MOST_NAMED]
    instead = f" Among its other fields are {', '.join(shown)}." if shown else ""
    raise BadFile(f"its layout has changed: it lacks {', '.join(missing)}.{instead}")


def _fields(data: bytes) -> set[str]:
    content = open_content(data)
    if not isinstance(content, Text) or not content.height:
        return set()
    if is_html(content.text):
        raise BadFile("it is an HTML page, perhaps an error or sign-in page, and not data.")
    if not content.text.lstrip().startswith(("[", "{")):
        return {name.strip().replace(" ", "_") for name in split_line(content.lines[0], ",")}
    try:
        return {*_keys(json.loads(content.text), _DEEPEST)}
    except json.JSONDecodeError as error:
        raise BadFile(f"its JSON is broken: {error.msg.lower()}.", error.lineno) from None


def _keys(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    if depth and isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            if isinstance(child, dict | list):
                yield from _keys(child, depth - 1)
