"""What tests share: small tables, and ways to put them into a real lake and ask it questions."""

import gzip
import io
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from types import SimpleNamespace

from deltalake import DeltaTable

import perflake
from perflake.assets.fetch.given import Given
from perflake.assets.fetch.listing import by_key
from perflake.assets.fetch.request import resolve, spelled_out
from perflake.assets.fetch.step import fetch
from perflake.assets.release.publish import publish
from perflake.assets.release.report import Report
from perflake.assets.release.step import release
from perflake.assets.release.upkeep import collect_garbage
from perflake.assets.stage.preview import preview
from perflake.assets.stage.step import stage
from perflake.assets.step import Step
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.relations.tables import FINDINGS, QUARANTINE
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.commit import writing
from perflake.warehouse.releases.verify import verify
from perflake.warehouse.settings import Retention

ROOT = Path(__file__).parent.parent
APP = Path(perflake.__file__).parent / "ui/app.py"
CLI = [sys.executable, "-m", "perflake.pipelines.cli"]
GEMM_HEADER = "framework,version,device,op_name,kernel_source,gemm_dtype,m,n,k,latency"
SIZES = (16, 32, 64, 128, 256, 512)


def gemm_ms(m, n, k):
    """A smooth, physically possible latency on an H200."""
    return round(0.004 + m * n * k * 1.1e-11, 7)


def gemm_csv(version="0.12.0", device="NVIDIA H200", dtypes=("bfloat16",), latency=None, ms=SIZES):
    """24 rows per dtype, unless `ms` says otherwise. `latency` takes dtype, m, n and k."""
    latency = latency or (lambda dtype, m, n, k: gemm_ms(m, n, k))
    rows = (
        f"VLLM,{version},{device},gemm,default,{dtype},{m},{n},{k},{latency(dtype, m, n, k)}"
        for dtype, n, k, m in product(dtypes, (2048, 4096), (2048, 4096), ms)
    )
    return "\n".join([GEMM_HEADER, *rows]) + "\n"


def scaled(factor):
    return lambda dtype, m, n, k: round(gemm_ms(m, n, k) * factor, 7)


def results_md(*speeds, model="Llama 3"):
    rows = (f"| H200 | {model} | FP8 | vLLM | {speed} |" for speed in speeds)
    return (
        "\n".join(["| hardware | model | quant | backend | tok/s |", "|-|-|-|-|-|", *rows]) + "\n"
    )


def bundled(name):
    path = ROOT / "assets" / "bundled" / name
    return path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def wheel(folder, name, version, members, requires=()):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Metadata-Version: 2.4\nName: {name}\nVersion: {version}"]
    metadata += ["License-Expression: Apache-2.0", *(f"Requires-Dist: {r}" for r in requires)]
    info = {
        f"{stem}.dist-info/METADATA": "\n".join(metadata) + "\n",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/RECORD": "",
    }
    return write(folder / f"{stem}-py3-none-any.whl", zipped(members | info))


def write(path, content):
    """The file looks a minute old, so that no ingest waits for it to settle."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (time.time() - 60,) * 2)
    return path


def configure(lake, toml):
    lake.store.put("perflake.toml", toml.encode())


def given(override=None, map=None, **supplied):
    return Given.of(supplied, override or {}, map or {})


def staged(lake, *sources, **supplied):
    """Fetch and stage, and return what the release step needs."""
    step = Step.of(lake, str(uuid.uuid4()))
    words = spelled_out(map(str, sources), step.settings)
    requests = [resolve(word, lake, step.settings, given(**supplied)) for word in words]
    fetch(step, requests)
    for key in (keys := by_key(requests)):
        stage(step, key)
    return step, keys


def ingest(lake, *sources, force=False, **supplied):
    """The steps that the Dagster assets run, without Dagster's seconds of bookkeeping."""
    step, keys = staged(lake, *sources, **supplied)
    release(step, keys, force)
    return Report.of(lake, step.dagster_run_id, keys)


def failures(report):
    """As the command line words them."""
    return [failed.in_words("ingest it again with --force") for failed in report.failures]


def change(lake, what):
    """Publish a change, and return its release."""
    with writing(lake) as writer:
        return publish(writer, what).release


def collect(lake, keep_days=0, grace_hours=0):
    with writing(lake) as writer:
        return collect_garbage(writer, Retention(keep_days=keep_days, grace_hours=grace_hours))


def rows(lake, query, at=None):
    with perflake.open(lake.address, at) as connection:
        return connection.execute(query).fetchall()


def one(lake, query, at=None):
    [[value]] = rows(lake, query, at)
    return value


def in_delta(lake, name, version=None):
    """A table as another engine finds it."""
    url = f"{lake.store.url}/tables/{name.replace('.', '/')}"
    return DeltaTable(url, version, lake.store.options())


def assert_is_whole(lake):
    assert verify(lake).problems == {}
    for name, table in manifests.newest(lake).tables.items():
        assert {uri.rpartition("/")[2] for uri in in_delta(lake, name).file_uris()} == {
            *table.parts
        }


class Checked:
    """A file as `perflake check` sees it."""

    def __init__(self, path, catalog=None, **supplied):
        found = preview(path, given(**supplied), catalog or Catalog.build())
        self.rows, self.contents = found.rows, found.contents
        self.findings, self.quarantine = found.contents[FINDINGS], found.contents[QUARANTINE]

    def flagged(self, check):
        return self.findings.filter(check=check)["source_row"].sort().to_list()


def run_cli(*arguments, **options):
    command = [*CLI, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def wait_for(condition, seconds, what, every_s=0.2):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(every_s)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            SimpleNamespace(path=self.path, headers=self.headers, body=self.body)
        )
        self.server.answer(self)

    do_POST = do_GET

    def reply(self, status=200, body=b"", **headers):
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(answer):
    """An HTTP server on loopback. `answer` gets each request, and calls its `reply`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.requests = answer, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
