"""One concurrency, measured by GuideLLM's command in a process of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from perflake.pipelines.endpoints.prompts import Prompts
from perflake.pipelines.endpoints.server import Server
from perflake.warehouse.errors import PerflakeError

_PROGRESS = re.compile(r"\): (?:active|warmup|cooldown) \|.* successful=(\d+) errored=(\d+)")
_MOST_PROCESSES = 10
# Hugging Face's libraries only read the file of prompts, and would report even that to their hub.
_OFFLINE = dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"), "1")


def require() -> None:
    if find_spec("guidellm") is None:
        raise PerflakeError(
            "bench needs GuideLLM. Install perflake with its extra `bench`: in its folder, "
            "pip install -c constraints.txt -e '.[bench]'"
        )


@dataclass(frozen=True)
class Point:
    report: str
    """GuideLLM's, without its record of each request."""
    completed: int
    errors: Counter[str]


@dataclass(frozen=True)
class Load:
    server: Server
    path: str
    model: str
    prompts: Prompts
    input_tokens: int
    output_tokens: int
    counts_tokens: bool
    """Whether the server reports an answer's tokens. Otherwise each chunk is taken for one."""
    labels: Mapping[str, str]

    def measure(self, concurrency: int, requests: int, told: Callable[[int], None]) -> Point:
        """`told` hears now and then how many requests have ended."""
        with tempfile.TemporaryDirectory(prefix="perflake-bench-") as name:
            folder = Path(name)
            with (folder / "prompts.jsonl").open("w") as file:
                file.writelines(json.dumps(self._request()) + "\n" for _ in range(requests))
            (folder / "scenario.json").write_text(json.dumps(self._scenario(concurrency, requests)))
            self._run(folder, told)
            report = json.loads((folder / "report.json").read_bytes())
        [benchmark] = report["benchmarks"]
        records, totals = benchmark.pop("requests"), benchmark["metrics"]["request_totals"]
        errors = Counter(self.server.hidden(_cause(r["info"]["error"])) for r in records["errored"])
        # GuideLLM takes a stream that just stops for a success. It lacks the closing token count.
        uncounted = sum(not one["output_metrics"]["text_tokens"] for one in records["successful"])
        if self.counts_tokens and uncounted:
            errors["a stream that was cut off"] = uncounted
            totals["successful"] -= uncounted
            totals["errored"] += uncounted
        benchmark["errors"] = dict(errors.most_common(10))
        return Point(json.dumps(report) + "\n", totals["successful"], errors)

    def _request(self) -> dict[str, Any]:
        """The count stands in only where the server reports none."""
        return {"prompt": self.prompts.make(), "prompt_tokens_count": self.input_tokens}

    def _scenario(self, concurrency: int, requests: int) -> dict[str, Any]:
        backend = {
            "kind": "openai_http",
            "target": self.server.url,
            "request_format": self.path,
            "model": self.model,
            "timeout": self.server.timeout_s,
            # By default it needs a /health, trusts any certificate and follows redirects.
            "validate_backend": False,
            "verify": True,
            "follow_redirects": False,
            # As a column of the prompts, the length would be recorded for answers that fall short.
            "extras": {"body": {"max_tokens": self.output_tokens, "ignore_eos": True}},
        }
        spec = {
            "backend": backend,
            "profile": {"kind": "concurrent", "streams": [concurrency]},
            "constraints": [{"kind": "max_requests", "count": requests}],
            "data": [{"kind": "json_file", "path": "prompts.jsonl"}],
            "metrics": {"kind": "generative", "sample_size": 0},
            "outputs": [{"kind": "json", "path": "report.json"}],
        }
        return {"metadata": {"labels": dict(self.labels)}, "spec": spec}

    def _environment(self, folder: Path) -> dict[str, str]:
        """The key goes in a variable, so that it is in no file and on no command line."""
        inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("GUIDELLM__")}
        processes = min(_MOST_PROCESSES, os.cpu_count() or 1)
        own = {"HF_HOME": str(folder), "HF_DATASETS_CACHE": str(folder)}
        own["GUIDELLM__MAX_WORKER_PROCESSES"] = str(processes)
        if self.server.key:
            own["GUIDELLM__SPEC__BACKEND__API_KEY"] = self.server.key
        return inherited | _OFFLINE | own

    def _run(self, folder: Path, told: Callable[[int], None]) -> None:
        with subprocess.Popen(
            [sys.executable, "-m", "guidellm", "run", "-c", "scenario.json", "--disable-console"],
            cwd=folder,
            env=self._environment(folder),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                last = _followed(process.stdout or (), told)
                process.wait()
            finally:
                with suppress(ProcessLookupError):  # Its workers must not go on sending load.
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            said = self.server.hidden(" ".join(last))
            raise PerflakeError(f"GuideLLM failed with status {process.returncode}: {said}")


def _followed(lines: Iterable[str], told: Callable[[int], None]) -> deque[str]:
    """The last lines."""
    last: deque[str] = deque(maxlen=2)
    for line in lines:
        if progress := _PROGRESS.search(line):
            told(int(progress[1]) + int(progress[2]))
        last.append(line.strip())
    return last


def _cause(error: object) -> str:
    """GuideLLM keeps the `repr` of an exception."""
    if status := re.search(r"(?:Server|Client) error \W?'(\d{3} [^'\\]*)", str(error)):
        return status[1]
    return str(error)[:200]
