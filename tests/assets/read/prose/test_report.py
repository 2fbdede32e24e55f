import pytest

from perflake.warehouse.errors import PerflakeError

REPORT = """\
perflake_report: 1
credit: The platform team
setup: {model: Llama 3, hardware: 2x H100, framework: vLLM, framework_version: 1.10}
caveats: A shared machine.
runs:
  - warmth: First run
    figures: {p95 ttft: 1.2 s, tpot_ms: 9}
  - deployment: hosted
    figures: {decode_speed: 150 tok/s}
"""


def test_runs_inherit_the_setup_unless_hosted(check):
    local, hosted = check(REPORT).rows.to_dicts()
    assert (local["hardware"], local["gpu_count"], local["framework_version"]) == (
        "h100_sxm",
        2,
        "1.10",
    )
    assert (local["warmth"], local["ttft_p95_ms"], local["tpot_ms"]) == ("first_run", 1200, 9)
    assert local["caveats"] == ["A shared machine."]
    assert (hosted["model"], hosted["hardware"], hosted["framework"]) == ("Llama 3", None, None)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("1.2 s", "1.2", "needs a unit"),
        ("1.2 s", "1.2 tok/s", "not a number in ms"),
        ("p95 ttft", "p95 tft", "is not a metric"),
        ("warmth:", "warmt:", "Did you mean warmth?"),
        ("First run", "tepid", "must be one of first_run, warm"),
    ],
)
def test_a_mistake_costs_only_its_run(check, old, new, words):
    found = check(REPORT.replace(old, new))
    assert found.rows["decode_speed"].to_list() == [150]
    assert found.quarantine["source_row"].to_list() == [6]
    assert words in found.quarantine["explanation"][0]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("report: 1", "report: 2", "reads only `perflake_report: 1`"),
        ("caveats:", "credit:", "line 4: the key 'credit' is there twice"),
        ("hardware:", "hardwear:", "line 3: setup has no key 'hardwear'"),
        ("  - warmth", "\t- warmth", "line 6: it is not valid YAML: the line has a tab"),
        ("A shared machine.", "&a [*a]", "expand without end"),
        ("A shared machine.", "[" * 99 + "]" * 99, "nests deeper"),
    ],
    ids=range(6),
)
def test_a_mistake_above_the_runs_refuses_the_file(check, old, new, words):
    with pytest.raises(PerflakeError, match=words):
        check(REPORT.replace(old, new))


def test_it_may_be_pasted_with_its_fence(check):
    assert check(f"```yaml\n{REPORT}```\n").rows.equals(check(REPORT).rows)
