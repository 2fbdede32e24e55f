"""What the dashboard adds to a comparison: its map of ratios, and the regressions to start from."""

import polars as pl

from perflake.ui.queries import MOST_ROWS
from perflake.warehouse.snapshot import Snapshot


def regressions(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame(f"from kernels.regressions order by median_ratio desc limit {MOST_ROWS}")


def ratio_map(snapshot: Snapshot, pairs: pl.DataFrame, across: str, down: str) -> pl.DataFrame:
    """The median ratio of the paired shapes, over every column but two."""
    with snapshot.connection() as connection:
        cells = connection.from_arrow(
            pairs.select(across=across, down=down, ratio="ratio").to_arrow()
        )
        medians = cells.filter("ratio is not null").aggregate(
            "across, down, median(ratio) as ratio, count(*) as shapes", "across, down"
        )
        return pl.DataFrame(medians.pl()).rename({"across": across, "down": down})
