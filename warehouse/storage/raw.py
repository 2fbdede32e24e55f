"""Raw files, kept unchanged under their SHA-256."""

from perflake.warehouse.storage import hashed
from perflake.warehouse.storage.lake import Lake


def keep(lake: Lake, data: bytes) -> str:
    sha256 = hashed.sha256(data)
    hashed.write(lake, hashed.raw_key(sha256), data)
    return sha256


def read(lake: Lake, sha256: str) -> bytes:
    [path] = hashed.checked(lake, [hashed.raw_key(sha256)])
    return path.read_bytes()
