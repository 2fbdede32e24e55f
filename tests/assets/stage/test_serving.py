"""Retractions and review decisions in existing lakes refer to these identifiers.

The expected values were taken from such a lake's code, and may never be updated.
"""

import pytest
import tool_samples as samples

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.stage.parsing import parse
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUNS


def tables(text):
    file = RawFile("source", "name", "00", 0, "", "")
    return parse(file, text.encode(), Catalog.build()).tables


@pytest.mark.parametrize(
    ("text", "run_id", "fingerprint"),
    [
        (samples.vllm(), "r46172331cee4d14f", "1de87fd7a11b572b"),
        (samples.LLAMA_BENCH, "r406cf1255579ad7e", "8072e88cc21447e5"),
        ("model,GPU,date,output tok/s\nQwen3-32B,8x H200,2026-10-13,900\n", "r68491fa4f588e1dc", "cd6dce6f82404af6"),
        ("## 2x H100\n| quant | tok/s |\n|-|-|\n| FP8 | 41.5 |\n", "re6662557086fb23b", "c332ea1e9c9961e2"),
        ("perflake_report: 1\ncaveats: Shared.\nruns:\n- {model: m, warmth: warm, figures: {ttft: 1.2 s}}\n", "r206496b83c001bcb", "798c84ea02c99b62"),
    ],
    ids=["vllm", "llama-bench", "a data file", "a document", "a report"],
)  # fmt: skip
def test_a_runs_identifiers_never_change(text, run_id, fingerprint):
    assert tables(text)[RUNS.name].select("run_id", "fingerprint").row(0) == (run_id, fingerprint)


def test_a_claims_identifier_never_changes():
    claims = tables("A warm run on **2x H100** decodes at 41.5 tok/s.\n")[CLAIMS.name]
    assert claims["claim_id"].item() == "c3d8517e3a6458b26"
