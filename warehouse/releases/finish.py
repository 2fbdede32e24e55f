"""What follows a manifest: the Delta commits, and last the manifest's copy.

All of it follows from the manifests, so whoever finds it undone may do it. A writer does before it
adds a release, so only the newest can be unfinished.
"""

from contextlib import suppress

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.releases import delta, manifests
from perflake.warehouse.releases.manifests import MANIFESTS, Release
from perflake.warehouse.storage.lake import FORMAT, Lake


def finish(lake: Lake, release: Release) -> None:
    if release.number == 0 or MANIFESTS.has_copy(lake, release.number):
        return
    if base := manifests.salvage(lake, release.number - 1):
        delta.write_commits(lake, base, release)
    else:
        delta.rebuild(lake, {*delta.logged_tables(lake), *release.tables})
    MANIFESTS.write_copy(lake, release.number)


def try_to(lake: Lake, release: Release) -> None:
    """For a reader, which may have no right to write, and must not migrate."""
    with suppress(OSError, PerflakeError):
        if lake.marker().format == FORMAT:
            finish(lake, release)
