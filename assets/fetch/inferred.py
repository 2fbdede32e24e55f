"""Context that nobody typed: from a file's path, and from the READMEs and scripts near it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from perflake.assets.fetch.fetched import Fetched, RawFile
from perflake.assets.fetch.raw_store import printable
from perflake.assets.read.setups import beside
from perflake.assets.read.setups.folders import Parts, Tree
from perflake.warehouse.catalog.names import Catalog, Kind
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.errors import BadFile
from perflake.warehouse.settings import FolderSource, Source
from perflake.warehouse.storage import raw
from perflake.warehouse.storage.content import decode
from perflake.warehouse.storage.lake import Lake

Files = dict[str, Callable[[], bytes]]
"""How to read each of some files, by name."""

_KINDS: dict[str, Kind] = {"framework": "framework", "precision": "dtype"}


def with_inferred(lake: Lake, fetched: Fetched, source: Source, catalog: Catalog) -> Fetched:
    """Packages, publishers and perflake's own sources state their set-ups themselves."""
    is_own = source.kind in ("bundled", "sweeps", "endpoints")
    if is_own or source.kind in ("package", "public") or fetched.is_a_package:
        return fetched
    top = lake.inbox if source.kind == "inbox" else None
    if isinstance(source, FolderSource):
        # Files that lie side by side in the inbox have nothing to do with each other.
        top = lake.inbox if source.path.is_relative_to(lake.inbox) else top_of(source.path)
    return replace(fetched, files=of_files(fetched.files, top, partial(raw.read, lake), catalog))


def top_of(named: Path) -> Path:
    """The folder that was named, or a named file's own, is the outermost that says anything."""
    return named.parent if named.is_dir() else named.parent.parent


def of_files(
    files: Sequence[RawFile], top: Path | None, read: Callable[[str], bytes], catalog: Catalog
) -> list[RawFile]:
    """The files with what is inferred of them. Local paths count from below `top`."""
    places = [_parts(file, top) for file in files]
    fetched: dict[Parts, Files] = defaultdict(dict)
    for file, parts in zip(files, places, strict=True):
        if beside.kind_of(parts[-1]) and file.size_bytes <= beside.LARGEST:
            fetched[parts[:-1]][parts[-1]] = partial(read, file.sha256)

    def describing(folder: Parts) -> dict[str, str]:
        texts = {}
        for name, its_bytes in (_on_disk(top, folder) | fetched[folder]).items():
            with suppress(BadFile, OSError):  # One that is no text says nothing.
                texts[name] = decode(its_bytes())
        return texts

    tree = Tree(places, describing)
    return [
        replace(file, inferred=_in_catalog(tree.layers(parts), catalog))
        for file, parts in zip(files, places, strict=True)
    ]


def _parts(file: RawFile, top: Path | None) -> Parts:
    if top is None:
        return ("", *file.name.split("/"))
    outer = Path(file.origin.removesuffix(f": {file.path}"))  # A member's begins with its archive.
    inner = file.path.split("/") if file.origin != file.path else ()
    return (*outer.relative_to(printable(str(top))).parts, *inner)


def _on_disk(top: Path | None, folder: Parts) -> Files:
    """These count even where the source's globs, or the naming of one file, leave them out."""
    with suppress(OSError):  # It may be a folder inside an archive.
        if top:
            named = (file for file in top.joinpath(*folder).iterdir() if beside.kind_of(file.name))
            small = (f for f in named if f.is_file() and f.stat().st_size <= beside.LARGEST)
            return {file.name: file.read_bytes for file in small}
    return {}


def _in_catalog(layers: Mapping[str, Setup], catalog: Catalog) -> dict[str, dict[str, Any]]:
    """The layers as JSON holds them, without the engines and formats that the catalog lacks."""
    found = {
        origin: {
            name: dict(value) if isinstance(value, dict) else value
            for name, value in sorted(setup.spoken_of.items())
            if not (name in _KINDS and value) or catalog.knows(_KINDS[name], str(value))
        }
        for origin, setup in layers.items()
    }
    return {origin: values for origin, values in found.items() if values}
