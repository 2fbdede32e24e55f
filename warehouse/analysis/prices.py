"""The prices that a person sets, which override those of a release."""

import math
from collections.abc import Mapping

from perflake.warehouse.errors import UsageError
from perflake.warehouse.snapshot import Snapshot


def own_prices(snapshot: Snapshot, given: Mapping[str, float], is_pinned: bool) -> dict[str, float]:
    """USD per GPU and hour by canonical hardware: those of perflake.toml, and over them `given`.

    A price in perflake.toml must not lose to a cloud's until the next ingest stores it. But whoever
    has pinned a release wants the answer that it gave, so the file as it is now does not count.
    """
    for name, usd in given.items():
        if not 0 < usd < math.inf:
            raise UsageError(f"Expected a price above 0 for {name}, but got {usd!r}.")
    catalog = snapshot.settings().catalog
    stated = {} if is_pinned else catalog.prices
    named = (*stated.items(), *given.items())
    return {catalog.canonical("hardware", name) or "": usd for name, usd in named}
