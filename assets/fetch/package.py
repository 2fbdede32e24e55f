"""A Python package's data, downloaded by pip so that the user's own index settings apply."""

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from perflake.assets.fetch.addresses import without_secrets
from perflake.assets.fetch.fetched import FetchError, TryAgain
from perflake.assets.fetch.raw_store import Place, RawStore
from perflake.assets.fetch.wheel import FAMILY, Wheel, source_of
from perflake.warehouse.settings import PackageSource

PIP_DOWNLOAD = (
    sys.executable,
    "-m",
    "pip",
    "download",
    "--no-deps",
    "--no-input",
    "--only-binary=:all:",  # building from source would run the package's code
    # The data is the same for every machine, but newer wheels are tagged for Linux x86-64 only.
    "--ignore-requires-python",
    "--python-version=3.12",
    "--implementation=cp",
    *(f"--platform=manylinux_2_{glibc}_x86_64" for glibc in range(17, 40)),
    "--platform=manylinux2014_x86_64",
)
_MOST_RELEASES_TRIED = 8


class _Unusable(FetchError):
    """The index answered, and has no wheel with data for this requirement."""


def fetch(source: PackageSource, raw_store: RawStore) -> None:
    try:
        requirement = Requirement(source.requirement)
    except InvalidRequirement as error:
        raise FetchError(f"{source.requirement!r} is not a requirement: {error}") from None
    raw_store.lake.cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=raw_store.lake.cache, prefix=".pip-") as folder:
        path = _newest_usable(requirement, Path(folder), source)
        place = Place(source_of(requirement.name), path.name, path.name, path.name, alone=True)
        with path.open("rb") as file:
            raw_store.add(place, file, path.stat().st_size)


def _newest_usable(requirement: Requirement, folder: Path, source: PackageSource) -> Path:
    """Step back over releases whose data cannot be had. A network failure is no reason to."""
    passed_over: list[str] = []
    while len(passed_over) < _MOST_RELEASES_TRIED:
        try:
            path, wheel = _download(requirement, folder, source)
        except _Unusable:
            if not passed_over:
                raise
            break
        try:
            return _with_data(path, wheel, folder, source)
        except _Unusable as error:
            passed_over.append(f"{wheel.name} {wheel.version} has no data: {error}")
            requirement.specifier &= f"!={wheel.version}"
    raise FetchError(" ".join(passed_over))


def _with_data(
    path: Path, wheel: Wheel, folder: Path, source: PackageSource, depth: int = 0
) -> Path:
    """From 0.11 on, aiconfigurator keeps its data in a package that it requires."""
    with zipfile.ZipFile(path) as archive:
        if wheel.name not in FAMILY or any("systems/data/" in n for n in archive.namelist()):
            return path
    for other in map(Requirement, wheel.requires if depth < len(FAMILY) else ()):
        if source_of(other.name) in FAMILY and other.name != wheel.name:
            return _with_data(*_download(other, folder, source), folder, source, depth + 1)
    raise _Unusable("its wheel holds no tables.")


def _download(requirement: Requirement, folder: Path, source: PackageSource) -> tuple[Path, Wheel]:
    wanted, into = f"{requirement.name}{requirement.specifier}", tempfile.mkdtemp(dir=folder)
    try:
        done = subprocess.run(
            [*PIP_DOWNLOAD, "--dest", into, "--", wanted],
            cwd=into,  # so that pip cannot take a folder of that name for the package
            capture_output=True,
            text=True,
            errors="replace",
            timeout=source.timeout_s,
            env=os.environ | ({"PIP_INDEX_URL": source.url} if source.url else {}),
        )
    except subprocess.TimeoutExpired:
        raise TryAgain(f"pip timed out on {wanted} after {source.timeout_s:g} s.") from None
    if done.returncode:
        versions = re.search(r"\(from versions: (.*)\)", done.stderr)
        if versions and versions[1] != "none":
            raise _Unusable(f"{wanted} has no wheel; these versions have one: {versions[1]}.")
        said = re.sub(r"\w+://\S+", lambda url: without_secrets(url[0]), done.stderr.strip())
        raise TryAgain(f"pip could not download {wanted}: {said.rpartition(chr(10))[2]}")
    [path] = Path(into).glob("*.whl")
    with zipfile.ZipFile(path) as archive:
        if wheel := Wheel.of(archive):
            return path, wheel
    raise FetchError(f"{path.name} is not a valid wheel.")
