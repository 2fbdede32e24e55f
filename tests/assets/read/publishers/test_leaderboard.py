import pytest
from hypothesis import given
from hypothesis import strategies as st

from perflake.warehouse.errors import PerflakeError
from support import bundled

PAGE = bundled("rtx5090-leaderboard.txt").decode()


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


figure = st.integers(1, 99_999).map(lambda n: n / 100)
run = st.tuples(
    st.from_regex(r"[a-z]{2,8}/[A-Za-z0-9][A-Za-z0-9.-]{0,12}(-FP8|-7B|1)", fullmatch=True),
    st.sampled_from(["FP8", "BF16", "Q8_0", "AWQ", "W4A16"]),
    st.sampled_from(["", "EAGLE3", "MTP", "Speculative · FP8", "Hydra"]),
    st.integers(1, 16),
    st.integers(1, 512),
    figure,
    figure,
    figure,
)


@given(st.lists(run, min_size=1, max_size=5))
def test_any_models_and_numbers_are_taken_apart(check, runs):
    columns = ("model", "precision", "speculation", "gpu_count", "concurrency")
    columns += ("request_throughput", "ttft_p95_ms", "decode_speed_p5")
    found = [tuple(map(row.get, columns)) for row in check(page(runs)).rows.to_dicts()]
    assert found == [(m, p.lower(), s or None, *rest) for m, p, s, *rest in runs]


def test_a_run_on_which_table_and_list_disagree_is_quarantined_once(check):
    found = check(PAGE.replace("| 10.64 req/s", "| 10.46 req/s"))
    assert found.rows.height == 19
    assert found.quarantine.select("source_row", "check").rows() == [(4, "unconfirmed_run")]


def test_a_run_that_only_the_list_has_is_not_lost(check):
    lines = PAGE.splitlines()
    found = check("\n".join(lines[:3] + lines[4:]))
    assert (found.rows.height, found.quarantine.height) == (19, 1)
    assert "concurrency 1610.64" in found.quarantine["raw_row"][0]


def test_the_list_may_have_a_line_per_entry(check):
    assert check(PAGE.replace(" speed - ", " speed\n\n- ")).rows.equals(check(PAGE).rows)


def test_the_table_alone_is_refused(check):
    with pytest.raises(PerflakeError, match="list is missing"):
        check(PAGE.partition("- nvidia/")[0])
