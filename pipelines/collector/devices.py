"""Which devices a runner has, and the lock that keeps two sweeps off one."""

import fcntl
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from .job import CannotRun
from .processes import command

_PROBE_S = 600  # importing torch from a cold network file system takes minutes


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*:(.+)", info.read_text()) if info.exists() else None
    return "CPU " + (found[1].strip() if found else platform.processor() or platform.machine())


def describe(kind: str) -> dict[str, Any]:
    """This imports torch, so only a process that is about to end calls it."""
    host = platform.node()
    try:
        import torch
    except ImportError as error:
        return {
            "problem": f"{sys.executable} on {host} cannot import PyTorch ({error}). Install it "
            "there, as with pip install 'perflake[sweep]', or set the runner's python."
        }
    found = [{"index": 0, "id": "cpu", "name": cpu_name()}]
    if kind == "cuda":
        if not torch.cuda.is_available():
            build = "it sees no GPU" if torch.version.cuda else "it is a build without CUDA"
            return {
                "problem": f"CUDA is not available to torch {torch.__version__} on {host}: "
                f"{build}. Use a runner with a GPU, or ask for --device cpu."
            }
        gpus = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        found = [{"index": i, "id": str(gpu.uuid), "name": gpu.name} for i, gpu in enumerate(gpus)]
    return {"host": host, "torch": torch.__version__, "devices": found}


def probe(kind: str, launcher: tuple[str, ...] = ()) -> dict[str, Any]:
    """`describe` in a process of its own, which `launcher` may put on another machine."""
    try:
        done = subprocess.run(
            [*launcher, *command("probe", kind)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_PROBE_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotRun(f"The devices could not be listed: {error}") from None
    if done.returncode:
        raise CannotRun(f"The devices could not be listed: {done.stderr.strip()[-500:]}")
    found: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    if "problem" in found:
        raise CannotRun(found["problem"])
    return found


def try_lock(device_id: str) -> int | None:
    """A descriptor that holds the device until it is closed, for all users and lakes of a host."""
    path = Path(os.environ.get("PERFLAKE_DEVICE_LOCKS", "/tmp")) / f"perflake-{device_id}.lock"
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o444)
    except FileExistsError:  # O_CREAT alone is refused on another user's file in /tmp
        descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor
