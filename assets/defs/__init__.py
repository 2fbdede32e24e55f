"""The Dagster assets and their checks. They only wire steps together; the logic is beside them."""

import dagster as dg

from perflake.assets.defs import estimates, release, sources
from perflake.warehouse.settings import Settings


def assets(settings: Settings) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    return [
        *sources.assets(settings),
        release.asset(settings),
        estimates.backtests,
        estimates.predictions,
    ]
