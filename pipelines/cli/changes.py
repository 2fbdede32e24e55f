"""Publishing a change from a command that is no Dagster run."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from perflake.pipelines.cli.output import tell
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.words import counted

if TYPE_CHECKING:
    from perflake.warehouse.releases.commit import Writer
    from perflake.warehouse.releases.derive import Change
    from perflake.warehouse.releases.manifests import Release


def as_writer(lake: Lake) -> AbstractContextManager["Writer"]:
    from perflake.pipelines.api import writer

    return writer.as_writer(lake, tell)


def publish_and_tell(lake: Lake, change: "Change", if_unchanged: str) -> None:
    from perflake.assets.release.publish import publish

    with as_writer(lake) as writer:
        release = publish(writer, change).release
    tell_of(lake, release, if_unchanged)


def tell_of(lake: Lake, release: "Release | None", if_unchanged: str) -> None:
    from perflake.warehouse.analysis.diff import diff
    from perflake.warehouse.snapshot import Snapshot

    if release is None:
        tell(if_unchanged)
        return
    tell(f"Published release {release.number}. {release.message}")
    snapshot, earlier = Snapshot(lake, release), release.number - 1
    if changed := diff(snapshot.of_release(earlier), snapshot):
        before, after = (
            sum(row[f"rows_{side}"] for row in changed) for side in ("before", "after")
        )
        tell(
            f"What changed had {counted(before, 'row')}, and now has {after:,}. "
            f"`perflake diff {earlier} {release.number}` lists it."
        )
