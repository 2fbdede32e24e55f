"""Fetching one source by the module for its kind, with its retries."""

from perflake.assets.fetch import bundled, endpoints, folder, git, http, package, public, sweeps
from perflake.assets.fetch.context import with_context
from perflake.assets.fetch.fetched import Fetched, FetchError
from perflake.assets.fetch.raw_store import RawStore
from perflake.assets.fetch.request import Request
from perflake.assets.fetch.retries import retrying
from perflake.warehouse import settings
from perflake.warehouse.storage.lake import Lake


def fetch(lake: Lake, request: Request) -> Fetched:
    """A failure is returned, so that it stops no other."""
    try:
        return retrying(request.source)(_attempt, lake, request)
    except (FetchError, OSError) as error:
        return Fetched(request.name, error=str(error))


def _attempt(lake: Lake, request: Request) -> Fetched:
    raw_store = RawStore(lake, request)
    match request.source:
        case settings.BundledSource():
            bundled.fetch(raw_store)
        case settings.SweepsSource():
            sweeps.fetch(raw_store)
        case settings.EndpointsSource():
            endpoints.fetch(raw_store)
        case settings.InboxSource() as inbox:
            folder.fetch_inbox(inbox, raw_store)
        case settings.FolderSource() as local:
            folder.fetch(local, raw_store)
        case settings.HttpSource() as remote:
            http.fetch(remote, raw_store)
        case settings.PublicSource() as published:
            public.fetch(published, raw_store)
        case settings.GitSource() as repository:
            git.fetch(repository, raw_store)
        case settings.PackageSource() as requirement:
            package.fetch(requirement, raw_store)
    return with_context(lake, raw_store.fetched, request.source)
