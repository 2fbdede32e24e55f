"""Writes that a crash leaves either whole or not begun."""

import os
import uuid
from collections.abc import Iterator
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
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. When the block ends well, it takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield aside
        flush(aside)
        aside.replace(path)
        flush(path.parent)
    finally:
        aside.unlink(missing_ok=True)


def write(path: Path, data: bytes | memoryview) -> None:
    with replacing(path) as aside:
        aside.write_bytes(data)


def write_once(path: Path, data: bytes | memoryview) -> None:
    """Write a file that is named after its content, unless it is there already."""
    try:
        intact = path.read_bytes() == data
    except FileNotFoundError:
        intact = False
    if intact:
        os.utime(path)  # gc spares what was used lately
    else:
        write(path, data)
