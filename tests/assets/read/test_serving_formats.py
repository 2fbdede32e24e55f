import pytest
from hypothesis import given
from hypothesis import strategies as st

from perflake.warehouse.errors import PerflakeError
from support import bundled, results_md

PAGE = bundled("rtx5090-leaderboard.txt").decode()
RECORDS = bundled("deepseek-v41-records.md").decode()


class TestResultsTable:
    def test_a_title_that_counts_more_records_is_a_finding(self, check):
        found = check("\n".join(RECORDS.splitlines()[:-8]) + "\n")
        assert found.rows.height == 40
        assert "states 48 records, but the table has 40" in found.findings["explanation"][0]

    def test_columns_are_known_by_label_in_any_order(self, check):
        table = """Intro | with a pipe

        | p99 TTFT (s) | Engine | Output throughput | GPU | Users | Model | W | ctx/tg |
        |--:|---|---|---|---|---|---|---|
        | 1.5 | TensorRT-LLM | 900 | 8x H200 | 64 | [Qwen](https://example.org) | 650 | 4096/128 |

        Some prose. Then a table that holds no results:

        | name | role |
        |---|---|
        | a | b |
        """
        found = check(table)
        assert found.quarantine.is_empty()
        derived = ("model_family", "metric_definition", "not_comparable")
        assert found.rows.drop("flags", "caveats", "extra", *derived).to_dicts() == [
            {
                **{"model": "Qwen", "hardware": "h200_sxm", "gpu_count": 8, "framework": "trtllm"},
                **{"output_tokens": 128, "context_tokens": 4096, "concurrency": 64},
                **{"output_throughput": 900, "power": 650, "ttft_p99_ms": 1500},
            }
        ]

    def test_a_time_without_a_unit_is_ambiguous(self, check):
        with pytest.raises(
            PerflakeError, match=r"line 2: TTFT '1\.5' is ambiguous: it has no unit"
        ):
            check("model,TTFT\na,1.5\n")

    @pytest.mark.parametrize(
        ("cell", "reason"),
        [
            ("OOM", "wrong_type"),
            ("-3", "out_of_range"),
            ("–", "no_figures"),
            ("0", "no_figures"),
            ("1 | 2", "malformed_row"),
        ],
    )
    def test_a_bad_row_is_quarantined_and_the_rest_load(self, check, cell, reason):
        found = check(results_md(10, cell, 30))
        assert found.rows["unspecified_throughput"].to_list() == [10, 30]
        assert found.quarantine.select("source_row", "check").rows() == [(4, reason)]


def page(runs):
    """A leaderboard as a browser's copy gives it."""
    table, entries = [], []
    for model, precision, method, count, concurrency, requests, ttft, speed in runs:
        hardware = f"{count}× NVIDIA H100"
        figures = f"{requests} req/s | {ttft} ms | {speed} tok/s | {concurrency}"
        table.append(f"{model}{precision}{method} | {hardware} | 2048 → 128 | {figures} |")
        entries.append(
            f"- {model}\n{precision}{method and method + ' · '}{hardware} · concurrency {concurrency}"
            f"{requests} req/sCapacity{ttft} msp95 TTFT{speed} tok/sp95 speed"
        )
    return "\n".join([*PAGE.splitlines()[:3], *table, " ".join(entries)])


class TestLeaderboard:
    figure = st.integers(1, 99_999).map(lambda n: n / 100)
    run = st.tuples(
        st.from_regex(r"[a-z]{2,8}/[A-Za-z0-9][A-Za-z0-9.-]{0,12}(-FP8|-7B|1)", fullmatch=True),
        st.sampled_from(["FP8", "BF16", "Q8_0", "AWQ", "W4A16"]),
        st.sampled_from(["", "EAGLE3", "MTP", "Speculative · FP8", "Hydra"]),
        st.integers(1, 16),
        st.integers(1, 512),
        *(figure, figure, figure),
    )

    @given(st.lists(run, min_size=1, max_size=5))
    def test_any_models_and_numbers_are_taken_apart(self, check, runs):
        columns = ("model", "precision", "speculation", "gpu_count", "concurrency")
        columns += ("request_throughput", "ttft_p95_ms", "decode_speed_p5")
        found = [tuple(map(row.get, columns)) for row in check(page(runs)).rows.to_dicts()]
        assert found == [(m, p.lower(), s or None, *rest) for m, p, s, *rest in runs]

    def test_a_run_on_which_table_and_list_disagree_is_quarantined_once(self, check):
        found = check(PAGE.replace("| 10.64 req/s", "| 10.46 req/s"))
        assert found.rows.height == 19
        assert found.quarantine.select("source_row", "check").rows() == [(4, "unconfirmed_run")]

    def test_a_run_that_only_the_list_has_is_not_lost(self, check):
        lines = PAGE.splitlines()
        found = check("\n".join(lines[:3] + lines[4:]))
        assert (found.rows.height, found.quarantine.height) == (19, 1)
        assert "concurrency 1610.64" in found.quarantine["raw_row"][0]

    def test_the_list_may_have_a_line_per_entry(self, check):
        assert check(PAGE.replace(" speed - ", " speed\n\n- ")).rows.equals(check(PAGE).rows)

    def test_the_table_alone_is_refused(self, check):
        with pytest.raises(PerflakeError, match="list is missing"):
            check(PAGE.partition("- nvidia/")[0])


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


class TestReport:
    def test_runs_inherit_the_setup_unless_hosted(self, check):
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
    def test_a_mistake_costs_only_its_run(self, check, old, new, words):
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
    def test_a_mistake_above_the_runs_refuses_the_file(self, check, old, new, words):
        with pytest.raises(PerflakeError, match=words):
            check(REPORT.replace(old, new))

    def test_it_may_be_pasted_with_its_fence(self, check):
        assert check(f"```yaml\n{REPORT}```\n").rows.equals(check(REPORT).rows)
