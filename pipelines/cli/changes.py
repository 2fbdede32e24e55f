"""Publishing a change from a command that is no Dagster run."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from perflake.pipelines.cli.output import tell
from perflake.warehouse.storage.lake import Lake

if TYPE_CHECKING:
    from perflake.warehouse.releases.commit import Writer
    from perflake.warehouse.releases.derive import Change


def as_writer(lake: Lake) -> AbstractContextManager["Writer"]:
    from perflake.warehouse.releases.commit import writing

    return writing(lake, lambda: tell("Waiting for another writer to finish..."))


def publish_and_tell(lake: Lake, change: "Change", if_unchanged: str) -> None:
    from perflake.assets.release.publish import publish

    with as_writer(lake) as writer:
        release = publish(writer, change).release
    tell(f"Published release {release.number}. {release.message}" if release else if_unchanged)
