"""Bringing a lake to the present format. Reading needs none: it happens before the first write.

Format 2 adds to format 1 and changes none of its files: a copy of each manifest, a spare of each
part that is not a kernel table's, and numbered refs. Each step can be done again after a crash.
"""

import socket
from contextlib import suppress

from perflake.warehouse.errors import Damaged
from perflake.warehouse.releases import delta, manifests, needs
from perflake.warehouse.releases.manifests import MANIFESTS
from perflake.warehouse.storage import hashed, locks
from perflake.warehouse.storage.lake import FORMAT, MARKER, Lake, Marker

# Format 1 committed to Delta before its manifest, and a writer that died between the two left this.
_UNFINISHED = "releases/unfinished"


def make_writable(lake: Lake) -> None:
    """Call it before any write to the releases, and without the write lock."""
    lake.store.require_conditional_writes()
    if lake.marker().format < FORMAT:
        with locks.hold(lake, "write"):
            if lake.marker().format < FORMAT:
                _from_format_1(lake)


def _from_format_1(lake: Lake) -> None:
    """What is damaged gets no copy, and is left for `verify` to report."""
    for release in manifests.salvaged(lake):
        with suppress(Damaged):
            MANIFESTS.write_copy(lake, release.number)
    retained = manifests.salvaged(lake, manifests.retained_numbers(lake))
    spared = {pair for release in retained for pair in needs.spares(release.tables).items()}
    for spare, part in spared:
        with suppress(Damaged):
            hashed.upload(lake, spare, of=part)
    if lake.store.size(_UNFINISHED) is not None:
        delta.rebuild(lake, delta.logged_tables(lake))
        lake.store.delete([_UNFINISHED])
    lake.store.put(MARKER, Marker(host=socket.gethostname()).encoded())
