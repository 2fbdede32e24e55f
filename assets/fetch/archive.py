"""Members of zip and tar archives, within limits.

A member is only ever read into memory and kept under its hash, so no name can lead outside.
"""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO

from perflake.warehouse.errors import BadFile

MAX_ARCHIVE_BYTES = 2 * 2**30
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_MEMBERS = 20_000
MAX_EXPANSION = 200
"""Unpacked over packed size. Kernel tables reach about 15."""
_SMALL_BYTES = 64 * 2**20  # below this, any expansion is harmless

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)

Archive = zipfile.ZipFile | tarfile.TarFile


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    read: Callable[[], bytes]

    @property
    def leads_outside(self) -> bool:
        return bool(re.search(r"^/|^[a-zA-Z]:|(^|/)\.\.(/|$)", self.name))


@contextmanager
def opened(file: IO[bytes], size: int) -> Iterator[Archive | None]:
    """None for a file that is no archive. A workbook is none, though it is a zip file."""
    is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    file.seek(0)
    if not is_zip and not _is_tar(file):
        yield None
        return
    if size > MAX_ARCHIVE_BYTES:
        raise BadFile(f"it is over the limit of {MAX_ARCHIVE_BYTES >> 30} GiB for an archive.")
    try:
        with zipfile.ZipFile(file) if is_zip else tarfile.open(fileobj=file) as archive:
            is_workbook = (
                isinstance(archive, zipfile.ZipFile) and "xl/workbook.xml" in archive.namelist()
            )
            yield None if is_workbook else archive
    except _DAMAGE as error:
        raise BadFile(f"it is a truncated or damaged archive or workbook ({error}).") from None
    except (NotImplementedError, RuntimeError) as error:  # zipfile's words for encryption
        raise BadFile(f"it is an archive that cannot be unpacked ({error}).") from None


def _is_tar(file: IO[bytes]) -> bool:
    try:
        with tarfile.open(fileobj=file) as archive:
            return archive.next() is not None
    except (*_DAMAGE, OSError):
        return False
    finally:
        file.seek(0)


def members(archive: Archive, packed_size: int) -> list[Member]:
    """The regular files. Limits are checked on the stated sizes, before any file is unpacked."""
    limit = min(MAX_UNPACKED_BYTES, max(_SMALL_BYTES, MAX_EXPANSION * packed_size))
    found, total = [], 0
    for count, member in enumerate(_listing(archive), 1):
        total += member.size if member else 0
        if count > MAX_MEMBERS:
            raise BadFile(f"it is over the limit of {MAX_MEMBERS:,} members. Split it.")
        if total > limit:
            raise BadFile(
                f"it expands to more than {limit >> 20:,} MiB. The limit for an archive is "
                f"{MAX_EXPANSION} times its own size, and {MAX_UNPACKED_BYTES >> 30} GiB."
            )
        found += [member] if member else []
    return found


def _listing(archive: Archive) -> Iterator[Member | None]:
    """None for a folder, a link or a device."""
    if isinstance(archive, zipfile.ZipFile):
        for info in archive.infolist():
            is_link = info.external_attr >> 28 == 0xA
            member = Member(_tidy(info.filename), info.file_size, partial(archive.read, info))
            yield None if info.is_dir() or is_link else member
        return

    def read(entry: tarfile.TarInfo) -> bytes:
        stream = archive.extractfile(entry)
        return stream.read() if stream else b""

    for entry in archive:
        yield (
            Member(_tidy(entry.name), entry.size, partial(read, entry)) if entry.isfile() else None
        )
    # tarfile takes a cut between two members for the end. A whole archive ends in zero blocks.
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError("its end marker is missing")


def _tidy(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")
