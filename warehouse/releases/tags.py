"""Tags: names for releases, which also keep them from gc."""

import re
from collections.abc import Callable
from dataclasses import replace

from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.releases import connect, manifests, migration, refs
from perflake.warehouse.releases.manifests import At
from perflake.warehouse.releases.refs import Refs
from perflake.warehouse.storage.lake import Lake

_TAG = re.compile(r"\w[\w.+/-]{0,99}")


def tag(lake: Lake, name: str, at: At = None, move: bool = False) -> int:
    """Name a release, which also keeps it from gc. Returns its number."""
    if not _TAG.fullmatch(name) or name.isdecimal() or manifests.as_moment(name):
        raise UsageError(
            f"{name!r} cannot be a tag. Use letters, digits and . _ + / -, but no number or date."
        )

    def with_tag(before: Refs) -> Refs:
        if (number := manifests.resolve(lake, at).number) == 0:
            raise PerflakeError("The lake has no release to tag yet.")
        if before.tags.get(name, number) != number and not move:
            raise PerflakeError(
                f"{name!r} already names release {before.tags[name]}. --force moves it."
            )
        return replace(before, tags=before.tags | {name: number})

    return _update(lake, with_tag)[1].tags[name]


def untag(lake: Lake, name: str) -> int:
    def without_tag(before: Refs) -> Refs:
        if name not in before.tags:
            raise PerflakeError(f"There is no tag {name!r}. See `perflake log`.")
        return replace(before, tags={tag: n for tag, n in before.tags.items() if tag != name})

    return _update(lake, without_tag)[0].tags[name]


def _update(lake: Lake, change: Callable[[Refs], Refs]) -> tuple[Refs, Refs]:
    migration.make_writable(lake)
    updated = refs.update(lake, change)
    connect.relink(lake)
    return updated
