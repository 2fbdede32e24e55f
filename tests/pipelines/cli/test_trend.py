import json
import re
from dataclasses import replace

import pytest
from nights import DEAD, add, night, upgraded

from perflake.warehouse.analysis.selection import Selection
from perflake.warehouse.analysis.trends.answer import trend
from perflake.warehouse.snapshot import Snapshot
from support import configure, write

GATE = "--fail-on-regression"


def test_the_gate_fails_only_for_what_got_slower(lake, cli):
    add(lake, [*upgraded(range(30)), *upgraded(range(30), slower=0.9, model_id="Qwen/Qwen3-8B")])
    assert cli("trend").status == 0
    asked = ((), ("meta-llama/Llama-3.1-8B",), ("Qwen3-8B",), ("--since", "2026-03-25"))
    assert [cli("trend", *words, GATE).status for words in asked] == [1, 1, 0, 0]
    first, second = (line for line in cli("trend").out.splitlines() if line.startswith("2026"))
    assert ("0.11.0 to 0.12.0  slower" in first, "faster" in second) == (True, True)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["Mistral-7B"], "No run has model=Mistral-7B. The runs have llama-3.1-8b."),
        (["--where", "concurrency=4"], "The longest series has 5."),
        (["--where", "concurrency=1"], "Left out: 9 runs without a date"),
        (["--since", "2026-05-01"], "the last of them on or after 2026-05-01"),
        (["--lake", "nowhere"], "nowhere"),
    ],
)
def test_an_empty_gate_never_passes(lake, cli, words, why):
    undated = (night(n, users=1, date=None, seed=n) for n in range(9))
    add(lake, [*upgraded(range(9)), *upgraded(range(5), users=4), *undated])
    result = cli("trend", *words, GATE, "--format", "markdown")
    assert (result.status, why in result.err) == (3, True), result.err
    assert result.out.startswith("### Nothing to compare")


def test_no_change_is_still_valid_json_and_slow_nights_are_remarked_on(lake, cli):
    add(lake, upgraded(range(22), slower=1.3))
    result = cli("trend", "--format", "json", GATE)
    assert (result.status, result.json()) == (0, [])
    assert re.search(r"Far slower of late.*median tpot \+\d\d\.\d% on 2026-03-22", result.err)


def test_a_release_from_before_trends_has_them_worked_out(lake):
    add(lake, upgraded(range(30)))
    release = Snapshot.newest(lake).release
    later = ("serving.series", "serving.candidate_changes", "serving.changes")
    tables = {name: table for name, table in release.tables.items() if name not in later}
    old = Snapshot(lake, replace(release, tables=tables))
    assert trend(old, Selection({}, old.catalog)).regressions == 1


def test_a_new_change_reaches_the_terminal_and_the_webhook_once(lake, cli, serve, tmp_path):
    hook = serve()
    configure(lake, f"[notify]\nwebhook = '{hook.url}'")
    files = (write(tmp_path / f"{n.start}.jsonl", "".join(upgraded(n))) for n in (range(30), range(30, 32)))  # fmt: skip
    assert ["got slower on 2026-03-21" in cli("ingest", file).err for file in files] == [
        True,
        False,
    ]
    [message] = (json.loads(request.body) for request in hook.requests)
    assert "got slower on 2026-03-21, version 0.11.0 to 0.12.0" in message["text"]
    assert [(c["metric"], c["changed_on"]) for c in message["changes"]] == [("tpot", "2026-03-21"), ("output_throughput", "2026-03-21")]  # fmt: skip


@pytest.mark.parametrize("how", [DEAD, {"failed": 100}])
def test_a_set_up_that_only_fails_fails_the_gate_until_it_runs_again(lake, cli, how):
    broken = (night(n, version="0.12.0", **how) for n in range(10, 13))
    add(lake, [*upgraded(range(13), users=4), *upgraded(range(10)), *broken])
    result = cli("trend", GATE)
    assert (result.status, "concurrency 16, on 3 days from 2026-03-11" in result.err) == (1, True)
    assert cli("trend", GATE, "--where", "concurrency=4").status == 0
    add(lake, [night(13)])
    assert cli("trend", GATE).status == 0


def test_a_new_setting_that_hides_a_step_is_remarked_on(lake, cli):
    add(lake, [*upgraded(range(10)), *(night(n, 1.2, max_num_seqs=64) for n in range(10, 20))])
    assert "differs in settings.max_num_seqs from 2026-03-11" in cli("trend").err


def test_a_length_is_chosen_as_it_is_shown_and_a_key_only_once(lake, cli):
    add(lake, upgraded(range(30)))
    asked = (["input_tokens=1024"], ["input_tokens=1000"], ["input_tokens=24"], ["model=a", "model=b"])  # fmt: skip
    assert [cli("trend", GATE, *(f"--where={w}" for w in words)).status for words in asked] == [1, 1, 3, 2]  # fmt: skip
