"""Made-up nightly results of vLLM's benchmark."""

import json
import random
from datetime import date, timedelta

from tool_samples import point

from support import ingest, write

FIRST = date(2026, 3, 1)
DEAD = dict.fromkeys(("completed", "total_input_tokens", "total_output_tokens", "output_throughput"), 0)  # fmt: skip
"""How vLLM saves a run in which every request failed."""


def day(night):
    return FIRST + timedelta(night)


def night(number, slower=1.0, version="0.11.0", users=16, noise=0.01, seed=0, **changes):
    """TPOT is 20 ms times `slower`, and TTFT 100 ms. The throughput follows from them."""
    draw = random.Random(json.dumps([number, version, users, seed, changes]))
    tpot, ttft = 20 * slower * draw.gauss(1, noise), 100 * draw.lognormvariate(0, 8 * noise)
    fields = {"hardware": "H200", "date": f"{day(number):%Y%m%d}-020000", "framework": "vllm"}
    fields |= {"framework_version": version, "model_id": "Llama-3.1-8B", "precision": "bf16"}
    fields |= changes
    return point(fields.pop("hardware"), users, tpot, ttft, tokens=(1000, 500), **fields)


def upgraded(nights, at=20, slower=1.07, **changes):
    """Version 0.12.0 comes on night `at`."""
    return [
        night(n, slower, "0.12.0", **changes) if n >= at else night(n, **changes) for n in nights
    ]


def add(lake, lines, name=None, **supplied):
    folder = lake.root.parent / "nights"
    path = write(folder / f"{name or len([*folder.glob('*')])}.jsonl", "".join(lines))
    report = ingest(lake, path, **supplied)
    assert not report.failures
    return report
