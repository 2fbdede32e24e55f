import csv

import pytest
from tool_samples import point

from support import ingest, write

SETUP = {
    "model": "Llama-3.1-8B",
    "hardware": "h200",
    "framework": "vllm",
    "precision": "bf16",
    "gpus": 1,
    "concurrency": 16,
    "input_tokens": 1000,
    "output_tokens": 500,
}


@pytest.fixture
def predict(own_lake, cli, tmp_path):
    """The answers for set-ups, each given by how it differs from SETUP."""

    def run(*changes, options=()):
        setups = [SETUP | one for one in changes]
        with (tmp_path / "setups.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, dict.fromkeys(name for one in setups for name in one))
            writer.writeheader()
            writer.writerows(setups)
        result = cli("predict", tmp_path / "setups.csv", "--format", "json", *options)
        assert result.status == 0, result.err
        return result.json()

    return run


@pytest.fixture
def measure(own_lake, tmp_path):
    """Ingest runs of SETUP's model, each given as its concurrency, TTFT and TPOT."""

    def run(*runs, hardware="H200", model="Llama-3.1-8B", **supplied):
        lines = (
            point(hardware, users, tpot, ttft, tokens=(1000, 500), model_id=model, framework="vllm", mean_ttft_ms=ttft, mean_tpot_ms=tpot)
            for users, ttft, tpot in runs
        )  # fmt: skip
        path = write(tmp_path / f"runs{len([*tmp_path.glob('runs*')])}.jsonl", "".join(lines))
        assert not ingest(own_lake, path, **supplied).failures

    return run
