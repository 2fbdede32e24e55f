import json

import pytest

from perflake.pipelines import notify
from perflake.warehouse.settings import Notify, Settings
from support import configure, gemm_csv, ingest, scaled, write


def test_a_blocking_check_fails_the_run_and_tells_the_webhook(lake, tmp_path, cli, serve):
    hook = serve()
    configure(lake, f"[notify]\nwebhook = '{hook.url}'")
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    result = cli("ingest", write(tmp_path / "a.csv", gemm_csv(ms=[16])))
    assert (result.status, "Release 1 is still the newest" in result.err) == (1, True)
    [message] = (json.loads(request.body) for request in hook.requests)
    assert (message["event"], "from 24 to 4 shapes" in message["text"]) == ("failure", True)
    assert "from 24 to 4 shapes" in result.err
    assert "ingest it again with --force" in result.err


def test_new_errors_and_regressions_are_notified_once(lake, tmp_path, cli, serve, monkeypatch):
    hook = serve()
    monkeypatch.setenv("HOOK", hook.url)
    configure(lake, "[notify]\nwebhook_env = 'HOOK'")
    ingest(lake, write(tmp_path / "in/1.csv", gemm_csv("1")))
    write(
        tmp_path / "in/2.csv",
        gemm_csv("2", latency=scaled(2)) + "vllm,2,H200,gemm,x,bf16,1,1,1,0\n",
    )
    assert cli("ingest", tmp_path / "in").status == 0
    write(tmp_path / "in/3.csv", gemm_csv("3", latency=scaled(2.01)))
    assert cli("ingest", tmp_path / "in").status == 0
    [message] = (json.loads(request.body) for request in hook.requests)
    assert [(error["check"], error["count"]) for error in message["errors"]] == [
        ("zero_latency", 1)
    ]
    assert [comparison["verdict"] for comparison in message["comparisons"]] == ["slower"]
    assert "Regression: gemm bf16 on h200_sxm/vllm takes 2.00x" in message["text"]


def test_a_dead_webhook_does_not_fail_the_ingest(lake, tmp_path, cli, serve):
    configure(lake, f"[notify]\nwebhook = '{serve(lambda r: r.reply(500)).url}/secret'")
    result = cli("ingest", write(tmp_path / "a.csv", gemm_csv(latency=scaled(0))))
    assert (result.status, "The webhook answered 500" in result.err) == (0, True)
    assert "secret" not in result.err


def posted(serve, failure):
    hook = serve(lambda request: request.reply(204))
    assert notify.about_failure(Settings(notify=Notify(webhook=hook.url)), [failure], "id") is None
    return json.loads(hook.requests[0].body)


def test_a_source_s_text_stays_text_in_slack_and_discord(serve):
    message = posted(serve, "@everyone <@1> a_b_c & ```**x**")
    assert message["text"] == "A perflake run failed.\n@everyone &lt;@1&gt; a_b_c &amp; ```**x**"
    assert message["content"] == (
        "```\nA perflake run failed.\n@everyone <@1> a_b_c & `\u200b`\u200b`**x**\n```"
    )
    assert message["allowed_mentions"] == {"parse": []}


@pytest.mark.parametrize("character", ["x", "`", "\N{ROCKET}"])
def test_discord_gets_at_most_2000_characters(serve, character):
    message = posted(serve, character * 3000)
    assert 1999 <= len(message["content"].encode("utf-16-le")) / 2 <= 2000
    assert (message["content"][-5:], message["content"].count("```")) == ("…\n```", 2)
    assert message["text"].endswith(character * 3000)
