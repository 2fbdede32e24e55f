"""A real S3 server on loopback, and a proxy in front of it that misbehaves on request."""

import http.client
import json
import socket
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from daemons import programs
from perflake.warehouse.storage.lake import Lake
from support import free_port, wait_for

BUCKET = "team"
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}


@contextmanager
def seaweedfs(folder):
    """Yields its address. It makes a bucket when that is first written to."""
    identity = {"name": "test", "actions": ["Admin", "Read", "Write", "List"]}
    identity["credentials"] = [dict(zip(("accessKey", "secretKey"), KEYS.values(), strict=True))]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [*programs("weed"), "server", f"-dir={folder}", "-s3", "-s3.config=s3.json"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-volume.max=100", "-master.volumeSizeLimitMB=256"]
    command += ["-volume.minFreeSpace=10MiB", *(f"-{name}={n}" for name, n in ports.items())]
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    url = f"http://127.0.0.1:{ports['s3.port']}"
    store = S3Store(BUCKET, endpoint=url, client_options={"allow_http": True}, config=KEYS)

    def takes_a_conditional_write():
        assert server.poll() is None, (folder / "log").read_text()[-2000:]
        with suppress(BaseError):
            return store.put(uuid.uuid4().hex, b"ready", mode="create")

    try:
        wait_for(takes_a_conditional_write, 120, "SeaweedFS")
        yield url
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as url:
        yield url


@pytest.fixture
def machine(s3_server, tmp_path, monkeypatch):
    """`machine("a")` is the test's bucket as one machine sees it. Commands then run there too."""
    for name, value in (KEYS | {"AWS_ENDPOINT_URL": s3_server}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PERFLAKE_LAKE", f"s3://{BUCKET}/{uuid.uuid4().hex}/lake")

    def move_to(name, how=Lake.create):
        monkeypatch.setenv("PERFLAKE_CACHE", str(tmp_path / "machines" / name))
        return how()

    return move_to


@pytest.fixture(params=["folder", "bucket"])
def any_lake(request):
    if request.param == "folder":
        return request.getfixturevalue("lake")
    return request.getfixturevalue("machine")("a")


class _Request(BaseHTTPRequestHandler):
    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path))
        with suppress(ConnectionError):
            self.server.answer(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    @property
    def is_commit(self):
        return self.command == "PUT" and "/releases/" in self.path and self.path.endswith(".json")

    def forward(self):
        """Have the real server do it, and return its answer."""
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, self.body, dict(self.headers))
        answer = upstream.getresponse()
        return answer.status, answer.getheaders(), answer.read()

    def reply(self, status, headers=(), body=b"", cut_at=None):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut_at])

    def pass_on(self):
        self.reply(*self.forward())

    def drop(self, after_s=0):
        time.sleep(after_s)
        self.connection.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def proxy(machine, s3_server, monkeypatch):
    """All machines go through it. Set its `answer` to a function of a request."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Request, bind_and_activate=False)
    server.request_queue_size = 64
    server.server_bind()
    server.server_activate()
    server.upstream, server.seen = s3_server.removeprefix("http://"), []
    server.answer = _Request.pass_on
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
