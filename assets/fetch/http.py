"""One file or archive over HTTP(S). The last good download is cached for conditional requests."""

import gzip
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

import httpx
from filelock import FileLock

import perflake
from perflake.assets.fetch.addresses import MASK, without_secrets
from perflake.assets.fetch.fetched import FetchError, TryAgain
from perflake.assets.fetch.overrun import Overrun
from perflake.assets.fetch.raw_store import Place, RawStore
from perflake.warehouse import ids
from perflake.warehouse.settings import HttpSource, WebSource
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.content import MAX_FILE_BYTES, is_html

_MAY_PASS = (408, 425, 429, 500, 502, 503, 504)
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_CHUNK_BYTES = 2**20


def fetch(source: HttpSource, raw_store: RawStore) -> None:
    url = without_secrets(source.url)
    with downloaded(source, raw_store) as body:
        path = unquote(urlsplit(url).path)
        place = Place(raw_store.request.name, Path(path).name or "download", url, path, alone=True)
        with body.open("rb") as file:
            raw_store.add(place, file, body.stat().st_size, source.globs)
        if raw_store.fetched.refusals:  # ask for all of it next time, whatever its ETag
            body.with_suffix(".json").unlink(missing_ok=True)


@contextmanager
def downloaded(source: WebSource, raw_store: RawStore) -> Iterator[Path]:
    """The cached body, brought up to date. No other process changes it meanwhile."""
    url = without_secrets(source.url)
    if f"={MASK}" in source.url:  # as when a command's run is launched again from the UI
        raise FetchError(f"{url} has a masked parameter. Give the real address.")
    body = raw_store.lake.cache / "http" / ids.digest(raw_store.request.name, url)
    body.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(body.with_suffix(".lock")):
        token = _token(source)
        try:
            _refresh(source, token, body)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            words = f"{url}: {_cause(error)}"
            passing = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError)
            raise (TryAgain if isinstance(error, passing) else FetchError)(words) from None
        yield body


def _token(source: WebSource) -> str | None:
    if source.token_env is None:
        return None
    token = os.environ.get(source.token_env, "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise FetchError(f"the environment variable {source.token_env} holds no usable token.")
    return token


def _cause(error: Exception) -> str:
    """In our own words where the library's could quote a header or an address."""
    if isinstance(error, httpx.TimeoutException):
        return "the request timed out."
    if isinstance(error, httpx.RemoteProtocolError | httpx.ReadError):
        return "the download was cut off."
    if isinstance(error, httpx.ConnectError | httpx.TooManyRedirects):
        return f"the request failed: {error}"
    return f"the request failed ({type(error).__name__})."


def _refresh(source: WebSource, token: str | None, body: Path) -> None:
    url, validators = without_secrets(source.url), body.with_suffix(".json")
    headers = {
        "User-Agent": f"perflake/{perflake.__version__}",
        "Accept-Encoding": "gzip",
        "Connection": "close",
    }
    with suppress(OSError, ValueError):
        headers |= json.loads(validators.read_bytes()) if body.exists() else {}
    if url != source.url:  # another credential may lead to another file, which a date cannot tell
        headers.pop("If-Modified-Since", None)
    if token:  # httpx drops this header when a redirect leads to another host
        headers["Authorization"] = f"Bearer {token}"

    overrun = Overrun()
    with (
        httpx.Client(headers=headers, timeout=source.timeout_s, follow_redirects=True) as client,
        client.stream("GET", source.url, extensions={"trace": overrun.trace}) as response,
    ):
        status = response.status_code
        if status == httpx.codes.NOT_MODIFIED and body.exists():
            return
        if status != httpx.codes.OK:
            words = f"{url} answered {status} {httpx.codes.get_reason_phrase(status)}."
            if status not in _MAY_PASS:
                raise FetchError(words, status)
            after = _retry_after(response)
            raise TryAgain(
                f"{words} It asks for a wait of {after:.0f} s." if after else words, after, status
            )
        validators.unlink(missing_ok=True)
        with atomic.replacing(body) as aside:
            _download(response, aside, url, source.max_mb)
            if overrun.found:  # the file may have grown while it was sent
                raise TryAgain(
                    f"{url} sent more than the {response.headers['content-length']} bytes that "
                    "its Content-Length states, so the file would be cut short."
                )
    conditions = {
        ask: response.headers[h] for h, ask in _CONDITIONS.items() if h in response.headers
    }
    atomic.write(validators, json.dumps(conditions).encode())


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("retry-after", "")
    with suppress(ValueError, TypeError):
        if value.isdecimal():
            return float(value)
        return max(0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return 0


def _download(response: httpx.Response, path: Path, url: str, max_mb: float) -> None:
    too_large = FetchError(
        f"{url} is over the size limit of {max_mb:g} MB. Raise max_mb to get it."
    )
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) > max_mb * 1e6:
        raise too_large

    def save(chunks: Iterable[bytes], file: IO[bytes]) -> None:
        for chunk in chunks:
            if file.tell() + len(chunk) > max_mb * 1e6:
                raise too_large
            file.write(chunk)

    is_gzip = response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip")
    with path.open("w+b") as file:
        if is_gzip:  # httpx would unpack it too, but says nothing when the stream is cut short
            with tempfile.TemporaryFile(dir=path.parent) as packed:
                save(response.iter_raw(), packed)
                packed.seek(0)
                try:
                    with gzip.open(packed) as stream:
                        save(iter(lambda: stream.read(_CHUNK_BYTES), b""), file)
                except (EOFError, gzip.BadGzipFile, zlib.error):
                    raise TryAgain(f"{url}: the download was cut off.") from None
        else:
            save(response.iter_bytes(), file)
        file.seek(max(0, file.tell() - 1))
        last = file.read()
        file.seek(0)
        start = file.read(2000)
        is_page = is_html(start.decode("utf-8-sig", errors="replace"))
        # A page with a table goes on to the reader, which refuses it unless it holds results.
        has_table = is_page and b"<table" in (start + file.read(MAX_FILE_BYTES)).lower()

    if is_page and not has_table:
        raise FetchError(
            f"{url} sent an HTML page, perhaps an error or sign-in page, and not data."
        )
    has_known_end = length or is_gzip or "transfer-encoding" in response.headers
    if not has_known_end and b"\0" not in start and last not in (b"\n", b"}", b"]", b">"):
        raise TryAgain(f"{url}: the download has no stated length and was cut off in a line.")
