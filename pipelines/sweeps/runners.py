"""Reaching a runner: the collector is sent down a pipe to its Python, here or over SSH.

Only the Python's path is ever seen by a shell. Everything else travels as JSON.
"""

import base64
import io
import json
import shlex
import subprocess
import sys
import threading
import zipfile
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import dagster as dg
import dagster_pipes
from dagster import PipesMessageHandler

from perflake.pipelines import collector
from perflake.pipelines.collector.job import Job, Record
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.settings import Runner

_STOP_S = 30
_SSH_OPTIONS = (
    "-T",
    "-oBatchMode=yes",
    "-oStrictHostKeyChecking=yes",
    "-oConnectTimeout=20",
    "-oServerAliveInterval=15",
    "-oServerAliveCountMax=4",
)

# Keeps the collector under its hash, where Slurm's nodes find it too, and runs it.
_BOOTSTRAP = """
import base64, hashlib, json, os, sys
assert sys.version_info >= (3, 10), "the collector needs Python 3.10 or newer"
request = json.loads(sys.stdin.readline())
code = base64.b64decode(request.pop("collector"))
folder = os.path.abspath(os.path.expanduser(request.pop("workdir")))
path = os.path.join(folder, "collector-%s.zip" % hashlib.sha256(code).hexdigest()[:16])
os.makedirs(folder, exist_ok=True)
if not os.path.exists(path):
    aside = "%s.%d" % (path, os.getpid())
    with open(aside, "wb") as file:
        file.write(code)
    os.replace(aside, path)
sys.path[0] = path
from collector import agent
agent.run(request)
"""


def _packed_collector() -> str:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, package in (("collector", collector), ("dagster_pipes", dagster_pipes)):
            folder = Path(str(package.__file__)).parent
            for path in sorted(folder.rglob("*.py")):  # undated, so equal code has an equal hash
                member = zipfile.ZipInfo(f"{name}/{path.relative_to(folder)}")
                archive.writestr(member, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return base64.b64encode(buffer.getvalue()).decode()


def _command(runner: Runner) -> list[str]:
    """With -u, so that each message leaves the runner as soon as it is written."""
    if runner.host is None:
        return [str(Path(runner.python or sys.executable).expanduser()), "-u", "-c", _BOOTSTRAP]
    python = runner.python or "python3"
    quoted = f"~/{shlex.quote(python[2:])}" if python.startswith("~/") else shlex.quote(python)
    one_line = f"import base64; exec(base64.b64decode({base64.b64encode(_BOOTSTRAP.encode())!r}))"
    return [
        "ssh",
        *runner.ssh_options,  # ssh takes the first value of an option
        *_SSH_OPTIONS,
        "--",
        runner.host,
        f"{quoted} -u -c {shlex.quote(one_line)}",
    ]


def slurm_settings(runner: Runner, device: str) -> dict[str, Any] | None:
    if runner.kind != "slurm":
        return None
    gres = runner.gres or ("gpu:1" if device == "cuda" else None)
    named = {"gres": gres, "partition": runner.partition}
    options = [
        *(f"--{key}={value}" for key, value in named.items() if value),
        *runner.slurm_options,
    ]
    return {"tasks": runner.tasks, "options": options}


def messages(runner: Runner, request: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
    """Run the collector's agent, and yield each JSON line that it prints.

    However the caller stops, the agent's input is closed, which stops the job.
    """
    try:
        process = subprocess.Popen(
            _command(runner),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for us; we then stop the job in good order
        )
    except OSError as error:
        raise PerflakeError(f"{_command(runner)[0]} cannot be run: {error.strerror}.") from None
    assert process.stdin and process.stdout and process.stderr
    last_words: deque[bytes] = deque(maxlen=6)
    listener = threading.Thread(target=last_words.extend, args=(process.stderr,), daemon=True)
    listener.start()
    try:
        with suppress(BrokenPipeError):
            whole = request | {"collector": _packed_collector(), "workdir": runner.workdir}
            process.stdin.write(json.dumps(whole).encode() + b"\n")
            process.stdin.flush()
        for line in process.stdout:
            if line.startswith(b'{"') and line.endswith(b"}\n"):  # a login script may print too
                yield json.loads(line)
    finally:
        with suppress(BrokenPipeError):
            process.stdin.close()
        threading.Thread(target=process.stdout.read, daemon=True).start()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_S)
        process.kill()
    if status := process.wait():
        listener.join(2)
        raise PerflakeError(_advice(runner, status, b"".join(last_words).decode(errors="replace")))


def _advice(runner: Runner, status: int, said: str) -> str:
    said = " ".join(said.split())
    host = runner.host
    if "Host key verification failed" in said:
        return f"The host key of {host} is unknown or has changed. Check it with `ssh {host}`."
    if host and status == 127:
        return f"{host} has no {runner.python or 'python3'}. Set the runner's python."
    if host and (status == 255 or status < 0):
        advice = f"`ssh {host}` must work without a prompt."
        return f"The connection to {host} failed or was lost ({said or 'ssh died'}). {advice}"
    return f"The collector stopped with status {status}. {said}"


class _Stdout(dg.PipesMessageReader):
    """Pipes messages come on the agent's standard output, and `records` hands them on."""

    @contextmanager
    def read_messages(self, handler: PipesMessageHandler) -> Iterator[dict[str, str]]:
        self.handler = handler
        yield {"stdio": "stdout"}

    def no_messages_debug_text(self) -> str:
        return "The collector did not start. `perflake sweep --doctor` says why."


def records(
    context: dg.OpExecutionContext, runner: Runner, job: Job, echo: Callable[[str], None]
) -> Generator[Record, None, None]:
    """Run a job through Dagster Pipes. Its log goes to the run's and to `echo`."""
    reader = _Stdout()
    with dg.open_pipes_session(context, dg.PipesEnvContextInjector(), reader) as session:
        request = {"job": asdict(job), "pipes": session.get_bootstrap_env_vars()}
        problem = None
        with closing(messages(runner, request)) as stream:
            for message in stream:
                if message["method"] != "report_custom_message":
                    reader.handler.handle_message(cast(dagster_pipes.PipesMessage, message))
                    if message["method"] == "log":
                        echo(message["params"]["message"])
                elif "problem" in (payload := message["params"]["payload"]):
                    problem = payload["problem"]
                else:
                    yield payload
    if problem:
        raise PerflakeError(problem)
