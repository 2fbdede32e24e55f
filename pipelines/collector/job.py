"""What the warehouse asks of a runner, and the files in which the runner keeps its answers."""

import json
import os
import socket
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

Shape = dict[str, Any]
Record = dict[str, Any]

FORMAT = 1
SPOILT = "is_spoilt"
"""A key of an outcome, after which its workers must not be used again."""


class CannotRun(Exception):
    """Nothing can be measured on this runner until someone mends it."""


class Skip(Exception):
    """The shape is unsupported or too big. That is an answer, not a failure."""


@dataclass(frozen=True)
class Method:
    """How each shape is measured."""

    op: str
    device: str = "cuda"
    provider: str = "torch"
    cold_cache: bool = False
    seed: int = 0
    sample_s: float = 1.0
    """Sampling stops here at the latest."""
    timeout_s: float = 120.0
    """A shape that takes longer than this has hung."""
    provider_file: str | None = None
    """On the runner. A provider that is built in has none, and knows its own version."""
    provider_version: str | None = None
    provider_sha256: str | None = None


@dataclass(frozen=True)
class Job:
    sweep_id: str
    method: Method
    shapes: dict[str, Shape]
    """By their place in the plan."""
    folder: str
    """On the runner. It outlasts a lost connection."""
    budget_s: float | None = None
    gpus: list[int] = field(default_factory=list)
    slurm: dict[str, Any] | None = None
    provider_code: str | None = None
    """The provider's file in base64. The agent writes it into the folder."""

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Job":
        return replace(cls(**fields), method=Method(**fields["method"]))

    def save(self, index: str, outcome: Record) -> None:
        """Append one result. Each process has a file of its own, since NFS cannot share one."""
        record = {
            "perflake_sweep": FORMAT,
            "record_id": uuid.uuid4().hex,
            "sweep_id": self.sweep_id,
            "index": index,
            "op": self.method.op,
            "shape": self.shapes[index],
            "at": datetime.now(timezone.utc).isoformat(),
            **outcome,
        }
        path = Path(self.folder) / f"{socket.gethostname()}-{os.getpid()}.jsonl"
        with path.open("ab", buffering=0) as file:
            file.write(json.dumps(record).encode() + b"\n")


class Tail:
    """The records that have been added to a folder's files since the last look."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._offsets: dict[Path, int] = {}

    def __iter__(self) -> Iterator[Record]:
        for path in sorted(self._folder.glob("*.jsonl")):
            with path.open("rb") as file:
                file.seek(self._offsets.get(path, 0))
                lines = file.read().split(b"\n")[:-1]  # the last is unfinished, or empty
            self._offsets[path] = self._offsets.get(path, 0) + sum(len(line) + 1 for line in lines)
            for line in lines:
                try:
                    yield json.loads(line)
                except ValueError:  # torn by a crash; its shape is measured again
                    continue
