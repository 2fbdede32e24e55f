import json

import pytest
import tool_samples as samples
from hypothesis import given
from hypothesis import strategies as st
from tool_samples import CONSOLE, vllm

from perflake.assets.read import recognise
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage.content import Text


@pytest.mark.parametrize(
    "text",
    [
        vllm()[:-40],
        samples.guidellm(3)[:-40],
        samples.AIPERF_BOX[: samples.AIPERF_BOX.index("└")],
        CONSOLE[: CONSOLE.index("783.80") + 2],
        samples.AIPERF_CSV[: samples.AIPERF_CSV.index('"2,500.00"')].rstrip(","),
        samples.MLPERF[: samples.MLPERF.index("411111100") + 3],
        samples.MLPERF[: samples.MLPERF.index("783.80") + 2],
    ],
)
def test_a_file_that_is_cut_off_is_refused(check, text):
    with pytest.raises(PerflakeError, match="truncated"):
        check(text)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_comma_too_many_is_not_taken_for_a_cut(check, indent):
    text = json.dumps(json.loads(samples.vllm()), indent=indent)
    with pytest.raises(PerflakeError, match="its JSON is broken"):
        check(text.removesuffix("}") + ",}")


_ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.data())
@pytest.mark.parametrize(
    "record",
    [samples.VLLM, samples.INFERENCEX_ROW, json.loads(samples.guidellm(1))["benchmarks"][0]],
    ids=["vllm", "inferencex", "guidellm"],
)
def test_whatever_a_field_holds_the_run_is_loaded_or_quarantined(check, record, data):
    """Without its `metrics` a record is no tool's, so that field is left as it is."""
    key = data.draw(st.sampled_from([key for key in record if key != "metrics"]))
    found = check(json.dumps({"benchmarks": [record | {key: data.draw(_ANY_JSON)}]}))
    assert found.rows.height + found.quarantine.height == 1


@pytest.mark.parametrize(
    ("name", "first_figure"),
    [("CONSOLE", 6), ("AIPERF_CSV", 5), ("LLAMA_BENCH", 6), ("BENCHY", 3), ("MLPERF", 8)],
)  # fmt: skip
def test_a_text_that_stops_at_a_line_s_end_only_loses_figures(name, first_figure):
    def figures(lines):
        _, reading = recognise(Text("".join(lines)), "file")
        return {(f.metric, f.stat, f.value) for run in reading.runs for f in run.figures}

    lines = getattr(samples, name).splitlines(keepends=True)
    for end in range(first_figure, len(lines)):
        assert set() < figures(lines[:end]) <= figures(lines[: end + 1])
