import numpy as np
import pytest
from tool_samples import point

import perflake
from perflake import PerflakeError, PerflakeWarning
from support import configure, ingest, write

pytestmark = [pytest.mark.usefixtures("made_up"), pytest.mark.filterwarnings("error::perflake.PerflakeWarning")]  # fmt: skip


def usd_per_million(usd_per_hour, users, tpot_ms):
    tokens_per_s = users * 1024 * 1000 / (100 + tpot_ms * 1023)
    return pytest.approx(usd_per_hour / 3600 / tokens_per_s * 1e6)


def test_the_cheapest_within_the_limits_comes_first(same_as_command):
    found = perflake.best("Qwen3-32B", min_speed=50, price={"h200": 3, "h100": 2.5})
    assert found["hardware", "concurrency", "usd_per_million_output_tokens"].rows() == [
        ("h100_sxm", 32, usd_per_million(2.5, 32, 16)),
        ("h200_sxm", 8, usd_per_million(3, 8, 10)),
    ]
    same_as_command(found, "best Qwen3-32B --min-speed 50 --price h200=3 --price h100=2.5")


def test_the_answer_has_all_that_the_command_says(cli):
    answer = perflake.best.answer("Qwen3-32B", min_speed=50)
    assert answer.notes[0] == "3 runs of qwen-3-32b: 2 qualified, 1 missed a limit."
    assert answer.notes == cli("best", "Qwen3-32B", "--min-speed", 50, "--format", "csv").err.splitlines()  # fmt: skip
    assert sorted(answer.points["outcome"]) == ["qualified", "qualified", "slow speed"]
    assert answer.notes[0] in repr(answer)


def test_when_nothing_qualifies_the_columns_stay_and_a_warning_says_why():
    with pytest.warns(PerflakeWarning, match="3 under the speed limit") as caught:
        found = perflake.best("Qwen3-32B", min_speed=500)
    assert (found.height, found.schema) == (0, perflake.best("Qwen3-32B").schema)
    assert caught[0].filename == __file__


def test_an_option_that_lost_only_for_want_of_a_price_is_warned_of():
    with pytest.warns(PerflakeWarning, match="without a price come last: those on h200_sxm"):
        found = perflake.best("Qwen3-32B", price="h100=99", top=np.int64(1))
    assert found["hardware"].to_list() == ["h100_sxm"]


def test_a_price_that_is_not_used_is_warned_of():
    with pytest.warns(PerflakeWarning, match="b200 is not used"):
        perflake.best("Qwen3-32B", price=("h200=3", "h100=2", "b200=5"))


def test_a_pinned_release_has_neither_later_runs_nor_todays_prices(made_up, tmp_path):
    ingest(made_up, write(tmp_path / "later.jsonl", point("H200", 256, 30)))
    configure(made_up, "[prices]\nh200 = 4\nh100 = 4\n")
    now, then = (perflake.best("Qwen3-32B", at=at).row(0, named=True) for at in (None, 2))
    assert (now["concurrency"], now["usd_per_gpu_hour"]) == (256, 4)
    assert (then["concurrency"], then["usd_per_gpu_hour"]) == (64, None)


def test_an_unknown_model_is_an_error_that_lists_the_known():
    with pytest.raises(PerflakeError, match=r"llama-3\.1-8b, qwen-3-32b"):
        perflake.best("Falcon")
