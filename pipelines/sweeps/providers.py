"""Whose kernels a sweep runs: a provider that is built in, or a file.

A file is code, so a run's configuration never names one by its path. It gives a name from
perflake.toml, or the name and hash of a file that this machine's command line has named.
"""

import base64
import hashlib
import pkgutil
import re
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from perflake.assets.stage.names import is_stated
from perflake.pipelines.collector import providers as built_in
from perflake.warehouse.analysis.targets import version_order
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.relations.sweeps import MEASUREMENTS
from perflake.warehouse.catalog.relations.tables import COUNTS, PIECES
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.settings import FILE_NAME, Settings
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake

BUILT_IN = tuple(module.name for module in pkgutil.iter_modules(built_in.__path__))

_MOST_BYTES = 2**20
_DIGITS = 12
_MOST_LISTED = 5


@dataclass(frozen=True)
class Provider:
    name: str
    code: bytes = b""
    """Those of a file. A provider that is built in travels inside the collector."""
    stated_version: str | None = None

    @classmethod
    def of_file(cls, path: Path, catalog: Catalog, version: str | None = None) -> "Provider":
        try:
            with path.open("rb") as file:
                code = file.read(_MOST_BYTES + 1)
        except OSError as error:
            raise PerflakeError(f"{path}: {error.strerror}.") from None
        if not 0 < len(code) <= _MOST_BYTES:
            raise PerflakeError(f"{path}: a provider file has from 1 byte to 1 MiB.")
        is_a_name = re.fullmatch(r"\w[\w .-]*", path.stem) and is_stated(path.stem)
        if not is_a_name or catalog.canonical("framework", path.stem) in BUILT_IN:
            raise PerflakeError(
                f"{path}: results are labelled with the file's name, and {path.stem!r} cannot be "
                f"told from {' or '.join(BUILT_IN)}, or is no name. Rename it."
            )
        return cls(path.stem, code, version)

    @property
    def sha256(self) -> str | None:
        return hashlib.sha256(self.code).hexdigest() if self.code else None

    @property
    def version(self) -> str | None:
        """A hash that reads as a release number is made longer, or it would be ranked as one."""
        if not self.sha256:
            return None
        starts = (self.sha256[:digits] for digits in range(_DIGITS, 64))
        return self.stated_version or next(one for one in starts if not version_order(one)[0])

    @property
    def pinned(self) -> str:
        """Its name in a run's configuration, which stands for these very bytes."""
        return f"{self.name}@{self.sha256[:_DIGITS]}" if self.sha256 else self.name

    @property
    def packed(self) -> str | None:
        return base64.b64encode(self.code).decode() or None

    def keep(self, lake: Lake) -> None:
        """The source `sweeps` takes it from there once it has a result."""
        if self.sha256:
            atomic.write(lake.providers / self.sha256 / f"{self.name}.py", self.code)

    def require_unused_version(self, snapshot: Snapshot) -> None:
        """Two edits under one version would be pooled as repeats of each other."""
        if not self.stated_version:
            return
        framework = snapshot.catalog.canonical("framework", self.name)
        pieces = snapshot[PIECES].filter(
            COUNTS, framework=framework, framework_version=self.version
        )
        files = snapshot.scan(MEASUREMENTS).filter(provider_sha256=self.sha256).select("file_id")
        if pieces.lazy().join(files, on="file_id", how="anti").select(pl.len()).collect().item():
            raise PerflakeError(
                f"The lake has {framework} {self.version} from other code than this. "
                "Give another version, or none."
            )


def named(lake: Lake, settings: Settings, word: str, version: str | None = None) -> Provider:
    if word in BUILT_IN:
        if version:
            raise UsageError(f"{word} knows its own version. Only a provider file takes one.")
        return Provider(word)
    kept = sorted(lake.providers.glob("*/*.py"), key=lambda path: -path.stat().st_mtime)
    files = {f"{path.stem}@{path.parent.name[:_DIGITS]}": path for path in kept}
    if word in settings.providers:
        its = settings.providers[word]
        found = Provider.of_file(its.file, settings.catalog, its.version)
    elif word in files:
        found = Provider.of_file(files[word], settings.catalog)
    else:
        choices = ", ".join([*BUILT_IN, *settings.providers, *list(files)[:_MOST_LISTED]])
        raise UsageError(
            f"There is no provider {word!r}. These are: {choices}. A file is code, so only "
            f"`--provider FILE.py` and [providers] in {FILE_NAME} can name one."
        )
    return replace(found, stated_version=version or found.stated_version)
