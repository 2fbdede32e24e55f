"""What tells whether a DuckDB file shows a release as it would be built today."""

import json

import perflake
from perflake.warehouse.releases.manifests import Refs
from perflake.warehouse.storage.lake import Lake


def stamp(lake: Lake, number: int) -> str:
    """All that a database depends on. Its views hold absolute paths, hence the folder."""
    refs = Refs.load(lake)
    return json.dumps([perflake.__version__, str(lake.root), number, refs.tags, len(refs.expired)])
