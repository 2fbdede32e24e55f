"""gc as a whole: a release that merges small parts, and then the deletions."""

from perflake.assets.release.publish import publish
from perflake.warehouse.releases import gc
from perflake.warehouse.releases.commit import Writer
from perflake.warehouse.releases.compaction import Compaction
from perflake.warehouse.settings import Retention


def collect_garbage(
    writer: Writer, retention: Retention, dry_run: bool = False, dagster_run_id: str | None = None
) -> gc.Collected:
    compaction = Compaction.of_newest(writer.lake)
    if compaction.groups and not dry_run:
        publish(writer, compaction, dagster_run_id)
    return gc.collect(writer, retention, compaction.part_count, dry_run)
