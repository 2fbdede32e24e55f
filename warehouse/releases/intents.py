"""How gc and a writer on another machine keep out of each other's way, without a lock.

A writer may take up a file that no release needs, at the moment when gc deletes it. So each first
says what it is about to do, and then looks for the other. At least one of them sees the other.

    the writer                                   gc
    1. posts its intent: the files it takes up   1. posts a notice: the files it deletes next
    2. waits for any notice that names one       2. reads the intents, then any new manifests
    3. uploads those that are not there          3. deletes what none of them needs
    4. commits                                   4. takes the notice down

An intent is for one release number, and counts until that number is taken. A writer that dies
therefore holds up no one. A gc that dies holds up only a writer that wants the very files that it
was deleting, until its notice has lapsed. A folder needs none of this, since it has a lock.
"""

import json
import logging
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from perflake.warehouse.errors import StoreError
from perflake.warehouse.releases import manifests
from perflake.warehouse.storage.lake import Lake

NOTICE_LASTS_S = 120.0
"""After this, a notice is that of a gc that has died. It allows for a request and its retries."""

_MUST_BEGIN_WITHIN_S = 20
_LOOK_EVERY_S = 0.5
_LOG = logging.getLogger(__name__)


@contextmanager
def taking_up(lake: Lake, number: int, keys: Collection[str]) -> Iterator[None]:
    """Within the block, no gc deletes these files. It must end with release `number` taken."""
    if not lake.is_in_a_bucket:
        yield
        return
    intent = f"intents/{number}-{uuid.uuid4().hex}"
    lake.store.put(intent, json.dumps(sorted(keys)).encode())
    for notice in lake.store.list("notices"):
        if not _named_in(lake, notice.key).isdisjoint(keys):
            # The store's clock dates both, so ours need not agree with it.
            now = max(entry.modified for entry in (notice, *lake.store.list("intents")))
            deadline = time.monotonic() + notice.modified + NOTICE_LASTS_S - now
            if deadline > time.monotonic() + _LOOK_EVERY_S:
                _LOG.warning("Waiting for a gc that is deleting files which this release needs...")
            while time.monotonic() < deadline and lake.store.size(notice.key) is not None:
                time.sleep(_LOOK_EVERY_S)
    yield
    # After an error it stays, because a manifest that was sent may yet arrive.
    with suppress(StoreError):
        lake.store.delete([intent])


def delete(lake: Lake, keys: Collection[str], now_needed: Callable[[], set[str]]) -> set[str]:
    """Delete those files that no writer is taking up, and return them.

    `now_needed` gives what the releases need that were published since the files were chosen.
    """
    if not lake.is_in_a_bucket:
        lake.store.delete(sorted(keys))
        return {*keys}
    notice, posted = f"notices/{uuid.uuid4().hex}", time.monotonic()
    lake.store.put(notice, json.dumps(sorted(keys)).encode())
    taken = [_named_in(lake, intent.key) for intent in lake.store.list("intents")]
    free = {*keys}.difference(*taken, now_needed())
    if time.monotonic() - posted > _MUST_BEGIN_WITHIN_S:
        free = set()  # Writers may no longer heed the notice. The next gc deletes these.
    lake.store.delete(sorted(free))  # After an error the notice stays, since this may yet happen.
    lake.store.delete([notice])
    return free


def clear_away(lake: Lake) -> None:
    """Delete the intents and notices that have stopped counting."""
    newest = manifests.newest_number(lake)
    intents, notices = lake.store.list("intents"), lake.store.list("notices")
    latest = max((entry.modified for entry in (*intents, *notices)), default=0)
    moot = (e.key for e in intents if int(e.key.removeprefix("intents/").split("-")[0]) <= newest)
    dead = (e.key for e in notices if e.modified + NOTICE_LASTS_S < latest)
    lake.store.delete([*moot, *dead])


def _named_in(lake: Lake, key: str) -> set[str]:
    return {*json.loads(lake.store.get(key) or "[]")}
