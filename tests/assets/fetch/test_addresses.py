import re

import pytest

from perflake.assets.fetch import request
from perflake.assets.fetch.addresses import without_secrets
from support import gemm_csv, ingest, rows

FILE = "https://example.org/a.csv"
PRESIGNED = "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIA{0}&X-Amz-Date=2026010{0}T000000Z&X-Amz-Expires=6{0}&X-Amz-SignedHeaders=host&X-Amz-Signature=abc{0}"


@pytest.mark.parametrize(
    "query",
    [
        "input_tokens=128", "max_tokens=1", "maxNewTokens=1", "tokenizer=llama", "keyword=moe",
        "author=ann", "design=b", "pass_at_k=5", "key=results/a.csv", "key=results%2Fa.csv",
        "sort_key=m", "model=x&&flag&policy=lru&expires=1&sp=2",
    ],
)  # fmt: skip
def test_an_ordinary_parameter_is_shown(query):
    assert without_secrets(f"{FILE}?{query}") == f"{FILE}?{query}"


@pytest.mark.parametrize(
    "start",
    ["key=", "page_token=", "share_token=", "op_signature=", "author_key=", "pass=", "url=/a%3Ftoken%3D", "a=1;token="],
)  # fmt: skip
def test_an_unclear_parameter_is_hidden_but_keeps_addresses_apart(start):
    first, second = (without_secrets(f"{FILE}?{start}{value}") for value in (1, 2))
    assert first != second
    assert re.fullmatch(r"\w+=\*\*\*[0-9a-f]{8}", first.partition("?")[2])
    assert without_secrets(first) == first


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        *((f"m=1&{name}=hunter{{0}}", f"m=1&{name}=***") for name in (
            "token", "access_token", "private_token", "hf_token", "api_key", "apiKey", "X-API-Key",
            "sig", "password", "db_password", "pass", "pwd", "client_secret", "auth", "%74oken",
        )),
        ("key=AIza" + "{0}" * 35, "key=***"),
        (f"versionId=7&{PRESIGNED}&X-Amz-Security-Token={{0}}", "versionId=7&X-Amz-Signature=***"),
        ("AWSAccessKeyId={0}&Expires={0}&Signature={0}", "Signature=***"),
        ("Policy={0}&Signature={0}&Key-Pair-Id={0}", "Signature=***"),
        ("X-Goog-Date={0}&X-Goog-Expires={0}&X-Goog-Signature={0}", "X-Goog-Signature=***"),
        ("snapshot=7&sv=202{0}&sp=r&st={0}&se={0}&sr=b&skoid={0}&sig={0}", "snapshot=7&sig=***"),
        ("policy=lru&sp=2&sig={0}", "policy=lru&sp=2&sig=***"),
    ],
)  # fmt: skip
def test_a_credential_may_rotate(query, shown):
    urls = (f"https://me:hunter{n}@example.org/a.csv?{query.format(n)}" for n in (1, 2))
    assert {without_secrets(url) for url in urls} == {f"{FILE}?{shown}"}


def test_a_later_command_replaces_only_the_same_address(lake, serve):
    server = serve(lambda r: r.reply(200, gemm_csv(str(len(server.requests)))))
    for query in ("input_tokens=1&token=a", "input_tokens=2&token=a", "input_tokens=1&token=b"):
        ingest(lake, f"{server.url}/a.csv?{query}")
    current = "select source from lineage.files where status = 'current' order by added_in"
    assert rows(lake, current) == [
        (f"{server.url}/a.csv?input_tokens={n}&token=***",) for n in (2, 1)
    ]


def test_a_source_that_is_held_under_a_signature_s_date_keeps_its_name(lake, serve, monkeypatch):
    server = serve(lambda r: r.reply(200, gemm_csv(str(len(server.requests)))))
    url = f"{server.url}/a.csv?{PRESIGNED}"
    held = re.sub(r"(Credential|SignedHeaders|Signature)=\w+", r"\1=***", url.format(1))
    with monkeypatch.context() as patched:
        patched.setattr(request, "without_secrets", lambda _: held)
        ingest(lake, url.format(1))
    ingest(lake, url.format(2))
    assert rows(lake, "select source, added_in from lineage.files where status = 'current'") == [
        (held, 2)
    ]
