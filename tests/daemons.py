"""Running real servers on loopback."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest


def programs(*names, root=False):
    folders = [os.environ["PATH"], "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]
    found = [shutil.which(name, path=":".join(map(str, folders))) for name in names]
    if not all(found) or (root and os.geteuid()):
        reason = f"needs {', '.join(names)}" + (", and root" if root else "")
        (pytest.fail if os.environ.get("PERFLAKE_TEST_RUNNERS") == "required" else pytest.skip)(
            reason
        )
    return found


@contextmanager
def daemon(*command, stop=signal.SIGTERM, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
