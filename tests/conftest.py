import json
import os
import re
import shutil
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from model_samples import small_lake

from perflake.pipelines.cli import main
from perflake.warehouse.storage.lake import Lake
from support import Checked, ingest, serving, write

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

pytest_plugins = ["buckets", "publishers"]


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test sees the developer's lake, settings, Dagster home or AWS account."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PERFLAKE_LAKE", str(tmp_path / "lake"))
    monkeypatch.setenv("PERFLAKE_DEVICE_LOCKS", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.setenv("PERFLAKE_CACHE", str(tmp_path / "caches"))
    of_aws = [name for name in os.environ if name.startswith("AWS_")]
    ours = ("PERFLAKE_CONFIG", "PERFLAKE_CACHE_GB", "PERFLAKE_DAGSTER_URL")
    for name in (*ours, "DAGSTER_HOME", *of_aws):
        monkeypatch.delenv(name, raising=False)
    # Streamlit leaves its script as the main module, which a later test's child process would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def lake(tmp_path):
    return Lake.create(tmp_path / "lake")


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The bundled sources, ingested once. Read it only."""
    lake = Lake.create(tmp_path_factory.mktemp("reference"))
    assert not ingest(lake, "bundled").failures
    return lake


@pytest.fixture
def reference_copy(reference, tmp_path):
    return Lake.open(shutil.copytree(reference.root, tmp_path / "lake"))


@pytest.fixture(scope="session")
def tabled(tmp_path_factory):
    return small_lake(tmp_path_factory.mktemp("tabled"))


@pytest.fixture
def own_lake(tabled, tmp_path):
    """A copy of it, where commands look for their lake."""
    return Lake.open(shutil.copytree(tabled.root, tmp_path / "lake"))


@pytest.fixture
def check(tmp_path):
    def checked(content, name="file", **options):
        return Checked(write(tmp_path / name, content), **options)

    return checked


@pytest.fixture
def cli(capsys, monkeypatch):
    """The command line, in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["perflake", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(
            status=exit.value.code, out=out, err=err, json=lambda: json.loads(out)
        )

    return run


@pytest.fixture
def browser_options():
    return {}


@pytest.fixture
def page(browser_options):
    """A page in Chromium, where *.test is loopback. The test fails if it asks another host."""
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and os.environ.get("PERFLAKE_TEST_RUNNERS") != "required":
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        no_lookups = (
            "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        )
        browser = playwright.chromium.launch(executable_path=chromium, args=[no_lookups])
        context = browser.new_context(viewport={"width": 1280, "height": 1400}, **browser_options)
        context.set_default_timeout(90_000)
        page, asked = context.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        yield page
        browser.close()
    local = re.compile(r"http://127\.0\.0\.1:|https://\w+\.test:|data:|blob:")
    assert [url for url in asked if not local.match(url)] == []


@pytest.fixture
def serve():
    """Start an HTTP server on loopback, until the test ends."""
    with ExitStack() as stack:
        yield lambda answer=lambda request: request.reply(): stack.enter_context(serving(answer))
