"""Context that files leave out, from sidecar files and from a source's path patterns."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from perflake.assets.fetch.fetched import Fetched, RawFile, Refusal
from perflake.warehouse import settings
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.settings import Count, SourceSettings, Supplied
from perflake.warehouse.storage import raw
from perflake.warehouse.storage.lake import Lake

SIDECAR = "perflake-context.toml"

Context = dict[str, tuple[Any, str]]
"""Each value, and where it came from."""


def with_context(lake: Lake, fetched: Fetched, source: SourceSettings) -> Fetched:
    """A file under a broken sidecar is refused: it would load with the wrong labels."""
    sidecars = [file for file in fetched.files if PurePosixPath(file.path).name == SIDECAR]
    # Those in an archive or a repository. Local ones are found on the disk, above the source too.
    packed = sorted((file.origin, file.sha256) for file in sidecars if file.origin != file.path)
    on_disk = cache(of_folder)
    files, refusals = [], list(fetched.refusals)
    for file in fetched.files:
        if file in sidecars:
            continue
        try:
            context = _of_path(file, source.path_patterns)
            if (local := Path(file.origin.partition(": ")[0])).is_absolute():
                context |= on_disk(local.parent)
            for origin, sha256 in sorted(packed, key=lambda sidecar: len(sidecar[0])):
                if file.origin.startswith(origin.removesuffix(SIDECAR)):
                    context |= _read(raw.read(lake, sha256), origin)
            files.append(replace(file, context=context))
        except (PerflakeError, OSError) as error:
            reason = f"its context cannot be read. {error}"
            refusals.append(Refusal(file.source, file.name, reason, file.sha256))
    return replace(fetched, files=files, refusals=refusals)


def of_folder(folder: Path) -> Context:
    """From the sidecars in a folder and above it. The nearest wins."""
    context: Context = {}
    for parent in (*reversed(folder.parents), folder):
        if (path := parent / SIDECAR).is_file():
            context |= _read(path.read_bytes(), str(path))
    return context


def _read(toml: bytes, origin: str) -> Context:
    values = settings.parse(Supplied, toml, origin).values()
    return {key: (value, origin) for key, value in values.items()}


def _of_path(file: RawFile, patterns: tuple[str, ...]) -> Context:
    names = [file.name]
    if file.source.startswith("inbox/"):  # There, the folders above a file are in its source.
        names.append(file.source.removeprefix("inbox/"))
    for pattern in patterns:
        if found := next(filter(None, map(_compiled(pattern).fullmatch, names)), None):
            try:
                values = Supplied.of(found.groupdict()).values()
            except PerflakeError:
                raise PerflakeError(f"The pattern {pattern} gives {found.groupdict()}.") from None
            return {key: (value, f"path pattern {pattern}") for key, value in values.items()}
    return {}


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    def translated(part: str) -> str:
        if part.startswith("{"):
            is_count = Supplied.model_fields[part[1:-1]].annotation == (Count | None)
            return f"(?P<{part[1:-1]}>{'[0-9]+' if is_count else '[^/]+?'})"
        return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}.get(part, re.escape(part))

    return re.compile("".join(map(translated, re.split(r"(\{\w+\}|\*\*/?|\*)", pattern))))
