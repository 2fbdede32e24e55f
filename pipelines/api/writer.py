"""Waiting to be the lake's one writer, for a change that is no Dagster run."""

from contextlib import AbstractContextManager

from perflake.pipelines.api.arguments import Say
from perflake.warehouse.releases.commit import Writer, writing
from perflake.warehouse.storage.lake import Lake


def as_writer(lake: Lake, progress: Say) -> AbstractContextManager[Writer]:
    return writing(lake, lambda: progress("Waiting for another writer to finish..."))
