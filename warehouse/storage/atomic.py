"""Writes that a crash leaves either whole or not begun."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def flush(path: Path) -> None:
    """Wait until a file's bytes, or a folder's entries, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, rename: Callable[[Path, Path], object] = os.replace) -> Iterator[Path]:
    """Yield a path to write to. When the block ends well, it takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield aside
        flush(aside)
        rename(aside, path)
        flush(path.parent)
    finally:
        aside.unlink(missing_ok=True)


def write(path: Path, data: bytes | memoryview) -> None:
    with replacing(path) as aside:
        aside.write_bytes(data)
