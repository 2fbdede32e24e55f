"""The few operations that a lake asks of its folder or bucket, through obstore.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import tenacity
from obstore import exceptions
from obstore.store import LocalStore, S3Store

from perflake.warehouse.errors import PerflakeError, StoreError
from perflake.warehouse.storage import atomic

if TYPE_CHECKING:
    from obstore.store import ClientConfig

Item = TypeVar("Item")
Result = TypeVar("Result")

_REQUESTS_AT_ONCE = 8
_ATTEMPTS = 5
_PROBE = "conditional-write-probe"
_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
)


class Entry(NamedTuple):
    key: str
    size: int
    modified: float
    """By the store's clock, which need not be this machine's."""


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like `map`, with several requests under way at once."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(work, items))


@dataclass(frozen=True)
class Store(ABC):
    """Every write is whole or not begun. A key is a path below the lake, with `/` in it."""

    address: str

    @property
    def url(self) -> str:
        """For other libraries, as are its `options`."""
        return self.address

    def options(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def _client(self) -> LocalStore | S3Store: ...

    @abstractmethod
    def put(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def create(self, key: str, data: bytes) -> bool:
        """Write only if the key is absent. False if it holds what someone else wrote."""

    @abstractmethod
    def delete(self, keys: Sequence[str]) -> None:
        """It is not tried again, because gc must know by when a deletion is over."""

    @abstractmethod
    def require_conditional_writes(self) -> None:
        """Refuse a store in which two writers could both `create` one key."""

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._do("read", key, lambda: bytes(self._client().get(key).bytes()))
        return None

    def size(self, key: str) -> int | None:
        with suppress(FileNotFoundError):
            return self._do("read", key, lambda: self._client().head(key)["size"])
        return None

    def list(self, folder: str, after: str | None = None) -> list[Entry]:
        """All that is below a folder, in order of keys."""
        with suppress(FileNotFoundError):
            found = self._do(
                "list", folder, lambda: self._client().list(folder, offset=after).collect()
            )
            return sorted(
                Entry(o["path"], o["size"], o["last_modified"].timestamp()) for o in found
            )
        return []

    def _do(
        self, verb: str, key: str, request: Callable[[], Result], attempts: int = _ATTEMPTS
    ) -> Result:
        """obstore tries again only where it knows that to be safe. All of our requests are."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_attempt(attempts),
            wait=tenacity.wait_random_exponential(0.2, max=3),
            reraise=True,
        )
        try:
            return retrying(request)
        except (exceptions.BaseError, ConnectionError) as error:
            raise StoreError(f"Could not {verb} {self.address}/{key}: {_cause(error)}") from None


class Folder(Store):
    """obstore does not flush what it writes, so files are written aside first."""

    @property
    def url(self) -> str:
        return Path(self.address).as_uri()

    def _client(self) -> LocalStore:
        Path(self.address).stat()  # A folder that is not there holds nothing.
        return LocalStore(self.address)

    def put(self, key: str, data: bytes) -> None:
        atomic.write(Path(self.address, key), data)

    def create(self, key: str, data: bytes) -> bool:
        def link(aside: Path, _: Path) -> None:
            self._client().copy(str(aside.relative_to(self.address)), key, overwrite=False)

        def attempt() -> bool:
            with suppress(exceptions.AlreadyExistsError):
                with atomic.replacing(Path(self.address, key), link) as aside:
                    aside.write_bytes(data)
                return True
            return False

        return self._do("write", key, attempt)

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            Path(self.address, key).unlink(missing_ok=True)

    def require_conditional_writes(self) -> None:
        """A file system links a name once only."""


class Bucket(Store):
    def options(self) -> dict[str, str]:
        url = endpoint()
        return {"endpoint": url, "allow_http": str(url.startswith("http://"))} if url else {}

    def _client(self) -> S3Store:
        variables = sorted(pair for pair in os.environ.items() if pair[0].startswith("AWS_"))
        return _s3(self.address, tuple(variables))

    def put(self, key: str, data: bytes) -> None:
        self._write(key, lambda: self._client().put(key, data))

    def create(self, key: str, data: bytes) -> bool:
        def attempt() -> bool:
            if self._put_if_absent(key, data):
                return True
            # What is there is our own if an earlier attempt got through and its answer did not.
            if (found := self.get(key)) is None:
                raise ConnectionError("another write to it is under way")
            return found == data

        return self._write(key, attempt)

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            self._do("delete", keys[0], lambda: self._client().delete(keys), attempts=1)

    def require_conditional_writes(self) -> None:
        def is_written() -> bool:
            return self._write(_PROBE, lambda: self._put_if_absent(_PROBE, b""))

        if is_written() and is_written():
            raise StoreError(
                f"perflake will not write to {self.address}: its store ignores conditional writes "
                "(If-None-Match), so two writers could overwrite each other's release. The lake "
                "can still be read."
            )

    def _put_if_absent(self, key: str, data: bytes) -> bool:
        with suppress(exceptions.AlreadyExistsError):
            self._client().put(key, data, mode="create")
            return True
        return False

    def _write(self, key: str, request: Callable[[], Result]) -> Result:
        try:
            return self._do("write", key, request)
        except FileNotFoundError:
            raise StoreError(f"The bucket of {self.address} does not exist. Create it.") from None


def endpoint() -> str:
    """Empty for AWS itself."""
    names = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    return next(filter(None, map(os.environ.get, names)), "").rstrip("/")


@cache
def _s3(address: str, variables: tuple[tuple[str, str], ...]) -> S3Store:
    """obstore reads most of the variables itself. They are an argument to key the cache."""
    given = {name: value for name, value in variables if value}
    # Without credentials obstore asks the EC2 metadata address, where a laptop only waits.
    if not given.keys() & _CREDENTIALS and given.get("AWS_EC2_METADATA_DISABLED") != "false":
        raise PerflakeError(
            f"There are no credentials for {address}. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or AWS_EC2_METADATA_DISABLED=false for an EC2 instance's role."
        )
    if "AWS_ACCESS_KEY_ID" in given and "AWS_SECRET_ACCESS_KEY" not in given:
        raise PerflakeError("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not.")
    url = endpoint()
    if url and not re.fullmatch(r"https?://[\w.:\[\]-]+(/\S*)?", url):
        raise PerflakeError(f"AWS_ENDPOINT_URL must be like https://host:port, but is {url!r}.")
    bucket, _, prefix = address.removeprefix("s3://").partition("/")
    options: ClientConfig = {"allow_http": url.startswith("http://")}
    if url.startswith("https://") and (bundle := given.get("AWS_CA_BUNDLE")):
        options["root_certificate"] = Path(bundle).read_bytes()
    try:
        return S3Store(
            bucket,
            prefix=prefix or None,
            config={"endpoint": url} if url else {},
            client_options=options,
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
        )
    except (exceptions.BaseError, ValueError) as error:
        raise PerflakeError(f"{address} cannot be opened: {_cause(error)}") from None


def _may_pass(error: BaseException) -> bool:
    is_final = re.search(r"status code: (40[0-7]|501)|LocalFileSystem", str(error))
    return isinstance(error, exceptions.GenericError | ConnectionError) and not is_final


def _cause(error: Exception) -> str:
    """The server's own words if it gave any, without obstore's dump of its state."""
    words, _, details = str(error).partition("\n\nDebug source")
    if said := re.search(r"<Code>(.*?)</Code>.*?<Message>(.*?)</Message>", words, re.DOTALL):
        return f"the store answered {said[1]}: {said[2]}"
    below = re.findall(r'message: "(.*?)"', details)
    # Its times and retries are those of the last of our attempts only.
    words = re.sub(r"^Generic S3 error: | in [\d.]+\w?s\b.*?(?= - )", "", " ".join(words.split()))
    return ": ".join([words, *below[-1:]])
