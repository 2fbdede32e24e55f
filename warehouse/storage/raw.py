"""Raw files, kept unchanged under their SHA-256."""

import hashlib
from pathlib import Path

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake


def path_of(lake: Lake, sha256: str) -> Path:
    return lake.raw / sha256[:2] / sha256


def keep(lake: Lake, data: bytes) -> str:
    sha256 = hashlib.sha256(data).hexdigest()
    atomic.write_once(path_of(lake, sha256), data)
    return sha256


def read(lake: Lake, sha256: str) -> bytes:
    path = path_of(lake, sha256)
    data = path.read_bytes() if path.exists() else None
    if data is None or hashlib.sha256(data).hexdigest() != sha256:
        raise PerflakeError(
            f"{path} is missing or damaged. Ingest its source again, or restore it from a backup."
        )
    return data
