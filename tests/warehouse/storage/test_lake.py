from pathlib import Path

import pytest

from perflake.warehouse.storage.lake import Lake
from support import free_port


@pytest.mark.parametrize("named", ["s3://b/x/y", "s3://b/x//y/", Path("s3://b/x/y")])
def test_a_bucket_has_one_address_however_it_is_written(named):
    assert Lake.locate(named) == Lake.locate("s3://b/x/y")
    assert Lake.locate(named).address == "s3://b/x/y"


def test_one_address_on_two_servers_has_two_caches(monkeypatch):
    first = Lake.locate("s3://b")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
    assert Lake.locate("s3://b").root != first.root


@pytest.mark.parametrize("named", ["gs://b/x", "s3://", "s3://b/../x"])
def test_any_other_address_is_refused_and_makes_no_folder(cli, tmp_path, named):
    done = cli("ingest", "--lake", named)
    assert (done.status, "s3://bucket/prefix" in done.err) == (2, True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("AWS_SECRET_ACCESS_KEY", "wrong", "SignatureDoesNotMatch"),
        ("AWS_ACCESS_KEY_ID", "", "There are no credentials"),
        ("AWS_SECRET_ACCESS_KEY", "", "AWS_SECRET_ACCESS_KEY is not"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:9000", "must be like"),
        ("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}", "Connection refused"),
        ("PERFLAKE_LAKE", "s3://team/mistyped", "There is no lake at s3://team/mistyped"),
    ],
    ids=["key", "no key", "no secret", "no scheme", "no server", "no lake"],
)
def test_a_bucket_that_cannot_be_used_gets_a_clear_message(
    machine, cli, monkeypatch, variable, value, words
):
    machine("a")
    monkeypatch.setenv(variable, value)
    done = cli("sql", "select 1")
    assert (done.status, words in done.err, done.err.count("\n")) == (1, True, 1), done.err
    assert "retries" not in done.err
