"""The entry point that workspace.yaml loads."""

import dagster as dg

from perflake.pipelines.project import build
from perflake.warehouse import settings
from perflake.warehouse.storage.lake import Lake


@dg.definitions
def definitions() -> dg.Definitions:
    lake = Lake.create()
    return build(lake, settings.load(lake))
