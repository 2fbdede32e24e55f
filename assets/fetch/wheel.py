"""Python wheels as bags of data. Nothing in one is installed, imported or run."""

import re
import zipfile
from dataclasses import dataclass
from email.parser import HeaderParser
from email.utils import parseaddr

from packaging.utils import canonicalize_name

from perflake.assets.read.publishers.aiconfigurator.layout import is_stray

# One corpus, under the names that upstream has published it by.
FAMILY = ("aiconfigurator", "aiconfigurator-core", "aisimulate")

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_CODE = re.compile(r"\.dist-info/|\.(py[ic]?|so|pyd|dylib|typed|j2)$")
_DATA_FOLDERS = re.compile(r"(?:^|/)((?:systems|model_configs)/.*)")


def source_of(package: str) -> str:
    name = canonicalize_name(package)
    return FAMILY[0] if name in FAMILY else name


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    licence: str | None
    credit: str | None
    requires: tuple[str, ...]

    @classmethod
    def of(cls, archive: zipfile.ZipFile) -> "Wheel | None":
        member = next(filter(_METADATA.fullmatch, archive.namelist()), None)
        if member is None:
            return None
        with archive.open(member) as file:
            metadata = HeaderParser().parsestr(file.read(2**20).decode(errors="replace"))
        if not (metadata["Name"] and metadata["Version"]):
            return None
        licence = metadata["License-Expression"] or metadata["License"]
        return cls(
            canonicalize_name(metadata["Name"]),
            metadata["Version"],
            licence and licence.splitlines()[0],
            metadata["Author"] or parseaddr(metadata["Author-email"] or "")[0] or None,
            tuple(metadata.get_all("Requires-Dist", ())),
        )

    def data_name(self, member: str) -> str | None:
        """A member's name within the source, the same in every release; None if it is not data."""
        if _CODE.search(member) or (self.name in FAMILY and is_stray(member)):
            return None
        found = _DATA_FOLDERS.search(member)
        return found[1] if found else None if self.name in FAMILY else member
