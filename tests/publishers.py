"""All publishers on one loopback server.

InferenceX answers as its routes in InferenceX-app do: one gzipped list with no validator, 400 for a
name that it does not know, and a history without means. The rest are static files with an ETag.
"""

import gzip
import hashlib
import json
import os
from urllib.parse import parse_qsl, urlsplit

import publisher_samples as samples
import pytest

from perflake.warehouse.storage.lake import Lake
from support import configure, gemm_csv, ingest, serving, wheel

ON_THE_WEB = ("inferencex", "mlperf", "tokatlas", "mlenergy", "skypilot", "argonne")
WHEEL = "aisimulate-0.13.0.dev1-py3-none-any.whl"


class Publishers:
    def __init__(self, folder):
        metered = {"avg_power_w": 768.1845, "joules_per_output_token": 1.5}
        self.models = {"DeepSeek-R1-0528": "dsr1", "GLM-5": "glm5"}
        self.runs = [
            samples.inferencex("2026-01-10", 1.3, image="lmsysorg/sglang:v0.5.6"),
            samples.inferencex(metrics=metered),
            samples.inferencex(scale=1.25, hardware="h200"),
            samples.inferencex(scale=2.5, hardware="h200", conc=128),
        ]
        powered = {"Power_Result": 1e4, "Power_Units": "Watts"}
        round_5_1 = [
            samples.mlperf(name, **powered) for name in ("llama2-70b-99", "llama2-70b-99.9")
        ]
        round_5_1.append(samples.mlperf("resnet", Performance_Units="Samples/s"))
        tasks = {"llm": ["gpqa"], "diffusion": ["text-to-image"]}
        corpus = {
            "aisimulate_core/systems/data/h200_sxm/gemm/vllm/0.24.0/gemm_perf.txt": gemm_csv(
                "0.24.0"
            ),
            "aisimulate_core/systems/silicon_sample.csv": samples.silicon(samples.silicon_row()),
        }
        self.files = {
            "/mlperf/inference_results_v5.1/main/summary_results.json": json.dumps(round_5_1),
            "/mlperf/inference_results_v6.1/main/summary.csv": samples.MLPERF_CSV,
            "/tokatlas": samples.tokatlas({}),
            "/mlenergy/index.json": json.dumps({"architectures": tasks}),
            "/mlenergy/tasks/gpqa.json": samples.mlenergy(),
            "/skypilot/nebius/vms.csv": samples.NEBIUS,
            "/skypilot/verda/vms.csv": samples.VERDA,
            "/argonne": samples.ARGONNE,
            "/simple/aisimulate/": f'<a href="/{WHEEL}">{WHEEL}</a>',
            f"/{WHEEL}": wheel(folder, "aisimulate", "0.13.0.dev1", corpus).read_bytes(),
        }
        self.faults = {}
        """The status for the addresses that begin so."""
        self.lists_its_models = True
        self.statuses = []

    def configure(self, lake, server):
        self.requests = server.requests
        paths = {name: name for name in ON_THE_WEB} | {
            "inferencex": "api/v1",
            "aisimulate": "simple",
        }
        sections = (
            f"[sources.{name}]\nurl = '{server.url}/{path}'\nretry_wait_s = 0\nretries = 1\n"
            + "pause_s = 0\n" * (name in ON_THE_WEB)
            for name, path in paths.items()
        )
        configure(lake, "".join(sections))

    def answer(self, request):
        status, body, headers = self._answer(request)
        self.statuses.append(status)
        request.reply(status, body, **headers)

    def _answer(self, request):
        path, query = urlsplit(request.path).path, dict(parse_qsl(urlsplit(request.path).query))
        for start, status in self.faults.items():
            if request.path.startswith(start):
                return status, b"", {}
        if path == "/api/openapi.json" and self.lists_its_models:
            model = {"name": "model", "schema": {"type": "string", "enum": sorted(self.models)}}
            document = {"paths": {"/api/v1/benchmarks": {"get": {"parameters": [model]}}}}
            return 200, json.dumps(document), {}
        if path in ("/api/v1/benchmarks", "/api/v1/benchmarks/history"):
            if query.get("model") not in self.models:
                return 400, '{"error":"Unknown model"}', {}
            rows = self._rows(query, path.endswith("history"))
            return 200, gzip.compress(json.dumps(rows).encode()), {"Content_Encoding": "gzip"}
        if (body := self.files.get(path)) is None:
            return 404, "404: Not Found", {}
        tag = f'"{hashlib.sha256(repr(body).encode()).hexdigest()}"'
        if request.headers["If-None-Match"] == tag:
            return 304, b"", {}
        kind = "text/html" if path.endswith("/") else "text/plain"
        return 200, body, {"ETag": tag, "Content_Type": kind}

    def _rows(self, query, is_history):
        rows = [row for row in self.runs if row["model"] == self.models[query["model"]]]
        if not is_history:
            by_day = sorted(rows, key=lambda row: row["date"])
            return [
                *{(r["hardware"], r.get("conc"), r["isl"], r["osl"]): r for r in by_day}.values()
            ]
        if query.get("benchmarkType"):
            rows = [row for row in rows if row.get("benchmark_type") == query["benchmarkType"]]
        else:
            rows = [
                r for r in rows if (r["isl"], r["osl"]) == (int(query["isl"]), int(query["osl"]))
            ]
        return [*map(samples.in_history, rows)]


def _only_our_index(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def publishers(lake, serve, tmp_path, monkeypatch):
    """The lake's public sources all point here."""
    _only_our_index(monkeypatch)
    site = Publishers(tmp_path / "wheels")
    site.configure(lake, serve(site.answer))
    return site


@pytest.fixture(scope="session")
def public_lake(tmp_path_factory):
    """The bundled and the public sources, ingested once. Read it only."""
    folder = tmp_path_factory.mktemp("public")
    lake, site = Lake.create(folder / "lake"), Publishers(folder)
    with pytest.MonkeyPatch.context() as monkeypatch, serving(site.answer) as server:
        _only_our_index(monkeypatch)
        monkeypatch.chdir(folder)
        monkeypatch.delenv("PERFLAKE_CONFIG", raising=False)
        site.configure(lake, server)
        assert not ingest(lake, "bundled", "public").failures
    return lake
