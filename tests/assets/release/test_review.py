import io

import pytest

from support import ingest, one, rows, write

NOTES = "Qwen3-8B on an L40S decodes at 41.5 tok/s.\n\nIts TTFT was 1.2 s.\n"


@pytest.fixture
def claims(lake, tmp_path):
    ingest(lake, write(tmp_path / "notes.md", NOTES))
    return [
        claim for (claim,) in rows(lake, "select claim_id from serving.claims order by source_row")
    ]


def test_a_claim_is_no_result_until_it_is_accepted(lake, cli, claims):
    assert [c["value"] for c in cli("review", "--list", "--format", "json").json()] == [41.5, 1200]
    assert one(lake, "select count(*) from serving.metrics") == 0
    done = cli("review", "--accept", claims[0], "--set", "value=42", "--reject", claims[1])
    assert "1 claim accepted, 1 claim rejected" in done.err
    results = "select model, hardware, decode_speed from serving.results"
    assert rows(lake, results) == [("Qwen3-8B", "l40s", 42)]
    assert rows(lake, results, at=1) == []
    assert cli("verify").status == 0

    cli("review", "--reopen", claims[0])
    assert rows(lake, results) == []
    assert one(lake, "select value from serving.claims where status = 'proposed'") == 41.5


def test_decisions_survive_an_edit_elsewhere_but_not_another_figure(lake, cli, claims, tmp_path):
    cli("review", "--accept", claims[0], "--accept", claims[1])
    ingest(lake, write(tmp_path / "notes.md", "A new opening.\n\n" + NOTES.replace("1.2", "1.3")))
    assert rows(lake, "select value, status from serving.claims order by source_row") == [
        (41.5, "accepted"),
        (1300, "proposed"),
    ]
    assert rows(lake, "select decode_speed, source_row from serving.results") == [(41.5, 3)]


def test_the_interactive_review_asks_again_and_keeps_what_was_decided(
    lake, cli, claims, monkeypatch
):
    monkeypatch.setattr("sys.stdin", io.StringIO("a metric=speed\na gpu_count=2 'variant=a b'\n"))
    done = cli("review")
    assert "Qwen3-8B on an L40S decodes at 41.5 tok/s." in done.err
    assert "expected one of" in done.err
    assert rows(lake, "select gpu_count, variant from serving.results") == [(2, "a b")]
    assert one(lake, "select count(*) from serving.claims where status = 'proposed'") == 1


def test_a_mistake_decides_nothing(lake, cli, claims):
    assert cli("review", "--accept", claims[0], "--accept", "nothing").status == 1
    assert cli("review", "--accept", claims[0], "--set", "metric=ttft").status == 2
    assert one(lake, "select release from lineage.lake") == 1
