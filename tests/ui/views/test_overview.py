import json
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from nights import add, upgraded
from pages import answer, links, said, table_with, visit

from perflake.ui.queries.overview import coverage
from perflake.warehouse.snapshot import Snapshot
from support import configure, gemm_csv, ingest, one, scaled, wheel, write

THINNED = gemm_csv(ms=[16])


def health(app):
    return dict(table_with(app, "Health")[["Source", "Health"]].to_numpy().tolist())


def edit_fetches(lake, **changes):
    path = lake.journal / "fetches.jsonl"
    entries = (json.loads(line) | changes for line in path.read_text().splitlines())
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def test_a_rejected_source_stays_so_until_it_is_forced_as_the_page_says(lake, tmp_path, cli):
    team = write(tmp_path / "the team.csv", gemm_csv())
    ingest(lake, team)
    ingest(lake, write(team, THINNED))
    ingest(lake, other := write(tmp_path / "other.csv", gemm_csv(device="B200")))

    app = visit(lake, "overview")
    assert answer(app).endswith("Of 2 sources, 1 needs attention.")
    assert health(app) == {str(team): "Rejected", str(other): "Loaded"}
    assert "from 24 to 4 shapes" in app.text[1].value
    program, *arguments = shlex.split(app.code[0].value)
    assert [program, *arguments[:3]] == ["perflake", "ingest", str(team), "--force"]

    assert cli(*arguments).status == 0
    assert one(lake, "select row_count from kernels.datasets where hardware = 'h200_sxm'") == 4
    app = visit(lake, "overview")
    assert ("attention" in answer(app), len(app.code)) == (False, 0)


@pytest.mark.parametrize("place", ["in", "lake/inbox"])
def test_a_rejected_file_counts_against_what_it_was_fetched_as(lake, tmp_path, place):
    configure(lake, "[sources.inbox]\nsettle_s = 0")
    file = write(tmp_path / place / "a.csv", gemm_csv())
    named, shown = (file.parent, str(file.parent)) if place == "in" else (file, "inbox/a.csv")
    ingest(lake, named)
    write(file, THINNED)
    ingest(lake, named)
    app = visit(lake, "overview")
    assert health(app) == {shown: "Rejected"}
    assert shlex.split(app.code[0].value)[2] == str(file)

    write(file, gemm_csv())
    ingest(lake, named)
    assert health(visit(lake, "overview")) == {shown: "Loaded"}


def test_a_file_that_came_alone_and_with_the_inbox_counts_once(lake):
    configure(lake, "[sources.inbox]\nsettle_s = 0")
    ingest(lake, write(lake.inbox / "a.csv", gemm_csv()))
    ingest(lake, "inbox")
    sources = table_with(visit(lake, "overview"), "Health")
    assert sources[["Source", "Rows loaded"]].to_numpy().tolist() == [["inbox", 24]]


def test_runs_without_a_device_are_on_the_map_too(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", "model,gpu,output tok/s\nQwen3,H100,9\nQwen3,,8\n"))
    cells = coverage(Snapshot.newest(lake), 12).select("hardware", "held", "devices")
    assert cells.rows() == [("h100_sxm", 1, 2), (None, 1, 2)]


def test_a_rejected_package_is_forced_by_its_version(lake, tmp_path):
    for version, table in (("1.0", gemm_csv()), ("2.0", THINNED)):
        ingest(lake, wheel(tmp_path, "timings", version, {"timings/gemm.csv": table}))
    app = visit(lake, "overview")
    assert health(app) == {"timings": "Rejected"}
    assert app.code[0].value.startswith("perflake ingest timings==2.0 --force")


@pytest.mark.parametrize("has_checks", [True, False])
def test_failed_fetches_and_refused_files_need_attention(lake, tmp_path, has_checks):
    configure(lake, "[sources.team]\nkind = 'folder'\npath = 'nowhere'")
    good, bad = write(tmp_path / "a.csv", gemm_csv()), write(tmp_path / "b.csv", "nothing")
    ingest(lake, good, bad, "team")
    if not has_checks:  # So a lake looks whose journal is older than the checks.
        (lake.journal / "checks.jsonl").write_text("")
        edit_fetches(lake, scheduled=None)
    app = visit(lake, "overview")
    assert answer(app).endswith("Of 3 sources, 2 need attention.")
    assert health(app) == {str(good): "Loaded", str(bad): "1 file refused", "team": "Fetch failed"}
    assert "there is no file or folder" in " ".join(table_with(app, "Explanation")["Explanation"])
    assert not app.code


def test_a_warning_is_shown_but_needs_no_attention(lake, tmp_path):
    ingest(lake, file := write(tmp_path / "a.csv", gemm_csv(latency=lambda *_: 5000)))
    app = visit(lake, "overview")
    assert answer(app).endswith("Of 1 source, 1 loaded with warnings.")
    assert health(app) == {str(file): "1 warning"}


@pytest.mark.parametrize(
    ("settings", "scheduled", "days", "expected"),
    [
        ("", False, 2, "Fresh"),
        ("", False, 3, "Stale"),
        ("schedule = ''", False, 3, "Loaded"),
        ("enabled = false", False, 3, "Loaded"),
        ("enabled = false", True, 3, "Stale"),
    ],
)
def test_only_a_source_that_is_due_goes_stale(lake, tmp_path, settings, scheduled, days, expected):
    """A daily source is fresh for two days and an hour."""
    file = write(tmp_path / "a.csv", gemm_csv())
    configure(lake, f"[sources.team]\nkind = 'folder'\npath = '{file}'\n{settings}")
    ingest(lake, "team")
    then = datetime.now(UTC) - timedelta(days=days)
    edit_fetches(lake, logged_at=then.isoformat(), scheduled=scheduled)
    assert health(visit(lake, "overview")) == {"team": expected}


def test_it_leads_with_what_got_slower_and_what_waits(lake, tmp_path):
    add(lake, upgraded(range(30)))
    slower = (
        gemm_csv("0.13.0", latency=scaled(1.5)) + "VLLM,0.13.0,H200,gemm,default,bf16,1,2,3,x\n"
    )
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()), write(tmp_path / "b.csv", slower))
    app = visit(lake, "overview")
    assert "The lake has 1 open serving regression and 1 kernel regression." in answer(app)
    assert [header.value for header in app.header][:2] == ["Needs attention", "What changed"]
    assert {"1 open serving regression", "1 invalid row in quarantine"} <= {*links(app)}
    assert "got slower on 21 Mar 2026, with version 0.11.0 to 0.12.0. TPOT (median)" in said(app)
    assert "GEMM in bf16 on H200 SXM · vLLM 0.13.0 takes 1.50× as long as in 0.12.0." in said(app)
