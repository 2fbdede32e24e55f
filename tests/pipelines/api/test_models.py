"""`explain`, `predict`, `plan` and `estimate`."""

import json
from datetime import date

import pandas as pd
import polars as pl
import pytest
from model_samples import LLAMA

import perflake
from perflake import PerflakeError, PerflakeWarning
from support import write

pytestmark = pytest.mark.usefixtures("made_up")

SETUP = {"model": "Llama-3.1-8B", "hardware": "h200", "framework": "vllm", "precision": "bf16", "gpus": 1, "concurrency": 16, "input_tokens": 1000, "output_tokens": 500}  # fmt: skip
WORKLOAD = {"input_tokens": 1000, "output_tokens": 500, "hardware": "h200", "framework": "vllm", "precision": "bf16"}  # fmt: skip
PLAN = "plan Llama-3.1-8B --input-tokens 1000 --output-tokens 500 --hardware h200 --framework vllm --precision bf16"  # fmt: skip


def test_an_explanation_adds_up_and_is_the_commands(cli, tmp_path):
    config = write(tmp_path / "mine/config.json", json.dumps(LLAMA))
    found = perflake.explain(config, on="h200/vllm/1", tp=2)
    times = dict(found.ops.group_by("phase").agg(pl.sum("time_ms")).rows())
    assert times == pytest.approx({"prefill": found.ttft_ms, "decode": found.tpot_ms})
    # Each GPU has half of 8.03 billion weights of two bytes.
    assert found.summary["memory"]["weights_gib"] == pytest.approx(8.03e9 / 2**30, rel=0.01)
    printed = cli("explain", config, "--on", "h200/vllm/1", "--tp", 2, "--format", "json").json()
    assert (found.summary, found.rows.to_dicts()) == (printed, printed["ops"])
    assert (found.fits, found.vs, found.differences) == (True, None, None)
    assert "priced by roofline" in repr(found)


def test_a_second_target_has_its_change_attributed_to_ops(cli):
    found = perflake.explain("Llama-3.1-8B", on="h200/vllm/1", vs="h200/vllm/2")
    largest = found.differences.filter(phase="decode").row(0, named=True)
    assert largest["to_ms"] / largest["base_ms"] == pytest.approx(1.5, rel=0.02)
    printed = cli("explain", "Llama-3.1-8B", "--on", "h200/vllm/1", "--vs", "h200/vllm/2", "--format", "json").json()  # fmt: skip
    assert (found.rows.to_dicts(), found.vs.tpot_ms) == (printed["differences"], printed["vs"]["tpot_ms"])  # fmt: skip
    assert repr(found).splitlines()[:2] == [found.headline, found.vs.headline]


def test_a_file_and_every_kind_of_frame_get_the_same_prediction(same_as_command, tmp_path):
    setups = [SETUP | {"note": "a"}, SETUP | {"note": "b", "gpus": 2}]
    frame = pl.DataFrame(setups)
    frame.write_csv(tmp_path / "setups.csv")
    found = perflake.predict(tmp_path / "setups.csv")
    assert found["tpot_low_ms"][0] < 21 < found["tpot_high_ms"][0]  # The nights took 20 to 21.4.
    same_as_command(found, "predict setups.csv")
    for given in (
        "setups.csv",
        setups,
        frame,
        frame.lazy(),
        frame.to_arrow(),
        pd.DataFrame(setups),
    ):
        again = perflake.predict(given)
        assert (again.schema, again.rows()) == (found.schema, found.rows())
    assert perflake.predict(frame.clear()).schema == found.schema
    same_as_command(perflake.predict(frame, kernels_only=True), "predict setups.csv --kernels-only")


def test_a_refused_row_keeps_its_place_and_is_warned_of():
    with pytest.warns(PerflakeWarning, match=r"refused 2\. .*gpus is '1\.5', not a whole number"):
        found = perflake.predict([SETUP | {"gpus": 1.5}, SETUP, SETUP | {"model": "Falcon"}])
    assert found["tpot_ms"].is_null().to_list() == [True, False, True]


def test_a_frames_own_columns_pass_through_as_they_are():
    own = {"day": date(2026, 3, 1), "tags": ["a"], "note": "N/A", "expert_parallel": 2}
    with pytest.warns(PerflakeWarning, match="To use it, call it ep"):
        [row] = perflake.predict([SETUP | own | {"reason": "mine"}]).to_dicts()
    assert {name: row[name] for name in own} == own
    assert (row["given_reason"], row["reason"]) == ("mine", None)


def test_a_column_that_only_a_late_row_has_is_used():
    found = perflake.predict([*[SETUP] * 150, SETUP | {"workers": 2}], kernels_only=True)
    assert found["tpot_ms"][-1] < found["tpot_ms"][0]


def test_a_plan_is_costed_by_the_callers_price_and_is_the_commands(same_as_command, tmp_path):
    asked = WORKLOAD | {"requests_per_s": 40, "price": {"h200": 3}}
    found = perflake.plan("Llama-3.1-8B", **asked, report=tmp_path / "plan.html")
    assert found["usd_per_hour"].to_list() == [3 * gpus for gpus in found["total_gpus"]]
    assert "Llama-3.1-8B" in (tmp_path / "plan.html").read_text()
    printed = same_as_command(found, f"{PLAN} --requests-per-s 40 --price h200=3")
    answer = perflake.plan.answer("Llama-3.1-8B", **asked, top=1)
    assert (answer.rows.rows(), answer.notes) == (found.rows()[:1], printed.err.splitlines())


def test_a_plan_that_nothing_meets_says_which_limit_binds(cli):
    with pytest.raises(PerflakeError) as caught:
        perflake.plan("Llama-3.1-8B", **WORKLOAD, min_speed=90_000)
    assert str(caught.value) in cli(*PLAN.split(), "--min-speed", 90_000).err
    answer = perflake.plan.answer("Llama-3.1-8B", **WORKLOAD, min_speed=90_000)
    assert answer.rows.is_empty() and "usd_per_million_tokens" in answer.rows.columns
    assert answer.plan.considered.height


def test_a_named_device_that_a_plan_leaves_out_is_warned_of():
    with pytest.warns(PerflakeWarning, match="h2000 is left out"):
        perflake.plan("Llama-3.1-8B", **WORKLOAD | {"hardware": ["h200", "h2000"]})


def test_slow_work_is_told_only_to_whoever_asks(capfd):
    told = []
    perflake.predict([SETUP], progress=told.append)
    perflake.predict([SETUP | {"hardware": "h100"}])
    assert "Reading the kernel tables of h200_sxm, once." in told
    assert capfd.readouterr() == ("", "")


def test_estimate_takes_a_frame_a_file_or_the_commands_words(tmp_path):
    shape = {"gemm_dtype": "bf16", "m": 1, "n": 4096, "k": 4096}
    pl.DataFrame([shape]).write_csv(tmp_path / "shapes.csv")
    by_roofline = 0.005 + 2 * (4096**2 + 2 * 4096) / 4.8e9 / 0.8
    for shapes in ([shape], tmp_path / "shapes.csv", [f"{k}={v}" for k, v in shape.items()]):
        found = perflake.estimate("gemm", "h200/vllm/1", shapes)
        assert found["latency_ms", "basis"].rows() == [(pytest.approx(by_roofline), "measured")]
