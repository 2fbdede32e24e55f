"""Tags: names for releases, which also keep them from gc."""

import re

from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.releases import connect, manifests
from perflake.warehouse.releases.manifests import At, Refs
from perflake.warehouse.storage import locks
from perflake.warehouse.storage.lake import Lake

_TAG = re.compile(r"\w[\w.+/-]{0,99}")


def tag(lake: Lake, name: str, at: At = None, move: bool = False) -> int:
    """Name a release, which also keeps it from gc. Returns its number."""
    if not _TAG.fullmatch(name) or name.isdecimal() or manifests.as_moment(name):
        raise UsageError(
            f"{name!r} cannot be a tag. Use letters, digits and . _ + / -, but no number or date."
        )
    with locks.hold(lake, "swap"):
        number, refs = manifests.resolve(lake, at).number, Refs.load(lake)
        if number == 0:
            raise PerflakeError("The lake has no release to tag yet.")
        if refs.tags.get(name, number) != number and not move:
            raise PerflakeError(
                f"{name!r} already names release {refs.tags[name]}. --force moves it."
            )
        Refs(refs.tags | {name: number}, refs.expired).save(lake)
    connect.relink(lake)
    return number


def untag(lake: Lake, name: str) -> int:
    with locks.hold(lake, "swap"):
        refs = Refs.load(lake)
        if (number := refs.tags.pop(name, None)) is None:
            raise PerflakeError(f"There is no tag {name!r}. See `perflake log`.")
        refs.save(lake)
    connect.relink(lake)
    return number
