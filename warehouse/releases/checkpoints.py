"""Delta checkpoints, which spare other engines a long log. perflake itself reads none."""

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from perflake.warehouse.errors import Damaged
from perflake.warehouse.releases import delta
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.storage import hashed
from perflake.warehouse.storage.lake import Lake

COMMITS_APART = 50


def _open(lake: Lake, name: str, version: int) -> DeltaTable:
    return DeltaTable(
        f"{lake.store.url}/{hashed.table_folder(name)}", version, lake.store.options()
    )


def _versions(lake: Lake, name: str) -> list[int]:
    names = (entry.key.rpartition("/")[2] for entry in lake.store.list(delta.log_folder(name)))
    return [int(name[:20]) for name in names if name.endswith(".checkpoint.parquet")]


def write(lake: Lake, release: Release) -> None:
    for name, table in release.tables.items():
        version = table.version or 0
        if version >= COMMITS_APART and version - max([0, *_versions(lake, name)]) >= COMMITS_APART:
            try:
                _open(lake, name, version).create_checkpoint()
            except DeltaError as error:
                log = f"{lake.address}/{delta.log_folder(name)}"
                raise Damaged(log, f"cannot be read: {error}") from None


def difference(lake: Lake, name: str, versions: dict[int, Table]) -> str | None:
    """What is wrong with a checkpoint, as seen from the first version that is read through it."""
    for checkpoint in _versions(lake, name):
        if (version := min((v for v in versions if v >= checkpoint), default=None)) is None:
            continue
        try:
            listed = {uri.rpartition("/")[2] for uri in _open(lake, name, version).file_uris()}
        except (DeltaError, OSError):
            listed = None
        if listed != versions[version].parts.keys():
            return f"has a damaged checkpoint of version {checkpoint}"
    return None
