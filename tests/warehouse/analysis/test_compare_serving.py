import pytest
from nights import DEAD, add, night

GATE = "--fail-on-regression"
VERSIONS = ("--base", "version=0.11.0", "--to", "version=v0.12.0")


def runs(count=3, slower=1, version="0.11.0", noise=0.002, **changes):
    return [night(0, slower, version, noise=noise, seed=n, **changes) for n in range(count)]


@pytest.fixture
def compare(cli):
    def run(*words):
        result = cli("compare", "serving", *(words or VERSIONS), GATE, "--format", "json")
        result.tpot = [r for r in result.json() if r.get("metric") == "tpot"] if result.out else []
        return result

    return run


@pytest.mark.parametrize(
    ("count", "slower", "noise", "verdict", "status"),
    [
        (3, 1.07, 0.002, "slower", 1),
        (3, 0.9, 0.002, "faster", 0),
        (3, 1.02, 0.002, "same", 0),
        (3, 1.07, 0.1, "ambiguous", 0),
        (1, 1.03, 0, "ambiguous", 0),
        (1, 1.2, 0, "slower", 1),
    ],
)
def test_a_verdict_needs_a_size_that_noise_does_not_explain(
    lake, compare, count, slower, noise, verdict, status
):
    add(lake, [*runs(count, noise=noise), *runs(count, slower, "0.12.0", noise)])
    found = compare()
    [row] = found.tpot
    assert (row["verdict"], found.status, bool(row["reason"])) == (verdict, status, verdict == "ambiguous")  # fmt: skip
    assert row["ratio_low"] < slower < row["ratio_high"]
    [rate] = (row for row in found.json() if row["metric"] == "output_throughput")
    assert (rate["verdict"], rate["ratio"]) == (verdict, pytest.approx(1 / row["ratio"], rel=0.02))


def test_one_spike_among_three_repeats_fails_no_gate(lake, compare):
    add(lake, [*runs(), *runs(2, 1, "0.12.0"), night(0, 1.5, "0.12.0")])
    assert compare().status == 0


def test_a_single_run_is_judged_by_the_noise_of_its_series(lake, compare):
    history = [night(n, version=f"0.9.{n}", users=users, noise=noise) for n in range(20) for users, noise in ((1, 0.002), (4, 0.1))]  # fmt: skip
    pair = [night(n, slower, version, users, noise=0) for n, slower, version in ((20, 1, "0.11.0"), (21, 1.15, "0.12.0")) for users in (1, 4)]  # fmt: skip
    add(lake, [*history, *pair])
    assert [row["verdict"] for row in compare().tpot] == ["slower", "ambiguous"]


def test_only_the_runs_since_a_side_s_last_change_stand_for_it(lake, compare):
    base = [night(n, 1.5 if n < 20 else 1) for n in range(28)]
    add(lake, [*base, night(28, 1.2, "0.12.0")])
    [row] = compare().tpot
    assert (row["base_runs"], row["verdict"]) == (8, "slower")


@pytest.mark.parametrize(
    ("base", "to", "other"),
    [
        ("hardware=NVIDIA H200", "hardware=h100", {"hardware": "H100"}),
        ("framework=vLLM", "framework=sglang", {"framework": "sglang", "version": "0.5.0"}),
        ("precision=bf16", "precision=FP8", {"precision": "fp8", "model_id": "Llama-3.1-8B-FP8"}),
        ("variant=", "variant=abc", {"variant": "abc"}),
        ("settings.max_num_seqs=", "settings.max_num_seqs=64", {"max_num_seqs": 64}),
    ],
)
def test_set_ups_pair_by_any_key_and_the_rest_are_listed(lake, compare, base, to, other):
    add(lake, [*runs(), *runs(users=4), *runs(slower=1.25, **other)])
    found = compare("--base", base, "--to", to)
    assert [(r["concurrency"], round(r["ratio"], 2)) for r in found.tpot] == [(16, 1.25)]
    assert "No partner, in base: " in found.err
    [alone] = compare("--base", base, "--to", to, "--show", "unpaired").json()
    assert ("concurrency 4" in alone["setup"], alone["nearest_differs_in"]) == (True, ["concurrency"])  # fmt: skip


def test_a_source_is_a_path_and_the_inner_one_keeps_its_runs(lake, compare):
    add(lake, runs(), name="main")
    add(lake, runs(slower=1.25), name="candidate/run")
    [row] = compare("--base", "source=nights", "--to", "source=nights/candidate").tpot
    assert (row["base_runs"], row["to_runs"], round(row["ratio"], 2)) == (3, 3, 1.25)


def test_what_differs_in_more_is_not_paired_until_that_is_ignored(lake, compare):
    add(lake, [*runs(slower=3, version="0.9.0"), *runs(), *runs(1, 2, "0.12.0", hardware="H100")])
    sides = ("--base", "hardware=h200", "--to", "hardware=h100")
    strict = compare(*sides)
    assert (strict.status, "--ignore framework_version" in strict.err) == (3, True)
    [row] = compare(*sides, "--ignore", "version").tpot
    assert (row["base_version"], round(row["ratio"], 1)) == ("0.11.0", 2)


def test_a_side_that_loses_its_requests_fails_the_gate(lake, compare):
    add(lake, [*runs(), *runs(users=4), *runs(3, 1, "0.12.0", users=4), *runs(3, 0.5, "0.12.0", failed=60)])  # fmt: skip
    found = compare()
    assert found.status == 1
    assert [(r["metric"], r["verdict"]) for r in found.json() if r["concurrency"] == 16] == [("failed_requests", "failed")]  # fmt: skip


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (("--base", "version=0.11.0", "--to", "version=0.13"), 3, "The runs have 0.11.0."),
        ((*VERSIONS, "--where", "model=x"), 3, "No run has model=x"),
        (("--base", "colour=a", "--to", "colour=b"), 2, "'colour' is no key"),
        (("--base", "version=1", "--to", "hardware=h100"), 2, "need the same keys"),
        (("--base", "hardware=H200", "--to", "hardware=h200_sxm"), 2, "choose the same runs"),
        (("--base", "0.11.0", "--to", "0.12.0"), 2, "Expected KEY=VALUE"),
    ],
)
def test_an_empty_or_wrong_question_never_passes(lake, compare, words, status, said):
    add(lake, runs())
    found = compare(*words)
    assert (found.status, said in found.err) == (status, True), found.err


def test_a_comment_leads_with_what_moved_and_folds_the_rest(lake, cli):
    add(lake, [*runs(), *runs(users=4), *runs(3, 1.1, "0.12.0")])
    comment = cli("compare", "serving", *VERSIONS, "--format", "markdown").out
    shown, *folded = comment.split("<details>")
    assert shown.startswith("### Serving got slower\n")
    assert "| median tpot | 20 ms | 22 ms | +" in shown
    assert "<summary>Without a partner: 1 set-up</summary>" in folded[-1]


@pytest.mark.parametrize("others", [0, 3])
def test_a_side_that_completes_no_request_fails_the_gate(lake, compare, others):
    add(lake, [*runs(), *runs(users=4), *runs(others, 1, "0.12.0", users=4), *runs(1, 1, "0.12.0", **DEAD)])  # fmt: skip
    found = compare()
    assert [row["concurrency"] for row in found.json() if row["verdict"] == "failed"] == [16]
    assert found.status == 1


def test_a_failure_that_later_runs_have_overcome_fails_no_gate(lake, compare):
    add(lake, [*runs(), night(1, 1, "0.12.0", **DEAD), night(2, 1, "0.12.0", noise=0)])
    assert compare().status == 0


def test_after_a_rollback_the_base_is_the_version_that_runs_now(lake, compare):
    main = [night(n, 1.2, "0.12.0") if 10 <= n < 20 else night(n) for n in range(30)]
    add(lake, [*main, *runs(3, 1.15, "0.11.1", variant="pr")])
    [row] = compare("--base", "variant=", "--to", "variant=pr", "--ignore", "version").tpot
    assert (row["base_version"], row["base_runs"], row["verdict"]) == ("0.11.0", 10, "slower")


def test_a_strict_gate_also_fails_for_what_may_be_slower(lake, compare):
    add(lake, [*runs(), *(night(0, slower, "0.12.0") for slower in (1.1, 1.6, 2.4))])
    assert (compare().status, compare(*VERSIONS, "--fail-on-ambiguous").status) == (0, 1)


def test_a_change_that_begins_on_a_version_s_last_night_leaves_it_its_other_nights(lake, compare):
    add(
        lake,
        [night(n, 1.2 if n >= 19 else 1, "0.12.0" if n >= 20 else "0.11.0") for n in range(30)],
    )
    [row] = compare().tpot
    assert (row["base_runs"], row["verdict"]) == (20, "slower")
