"""A provider file that a sweep has run. It is kept for lineage, and is never run from here."""

import re

from perflake.assets.read.reading import Format, Reading
from perflake.warehouse.catalog.relations.sweeps import PROVIDERS
from perflake.warehouse.storage.content import Content

_KEPT_AS = re.compile(r"providers/(?P<sha256>[0-9a-f]{64})/(?P<framework>[^/]+)\.py")


def read(content: Content, path: str) -> Reading | None:
    if not (found := _KEPT_AS.fullmatch(path)):
        return None
    row = found.groupdict() | {"source_row": 1}
    return Reading(1, records={PROVIDERS.name: PROVIDERS.frame([row])})


# Code may quote anything that another reader would take for its own.
FORMAT = Format(
    "provider", "a provider file", read, "records", version=1, order=-1, reads_pages=True
)
