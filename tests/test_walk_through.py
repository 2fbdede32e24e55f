"""docs/walk-through.md is pasted into a shell, and must say what the shell then prints."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from statistics import median
from types import SimpleNamespace

from support import ROOT, ingest, rows

PAGE = (ROOT / "docs/walk-through.md").read_text()
RESULTS = ROOT / "examples/results"
# Each block of commands, with the output that the page shows below it, if any.
STEPS = re.findall(r"(?s)```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", PAGE)
END_OF_STEP = "-- end of step --\n"

# The question that the page asks, and what it says of the two files.
MAX_TTFT_MS, MIN_SPEED, LOAD = 500, 50, 20_000
GPUS = {"cluster.jsonl": 2, "trial.jsonl": 1}
USD_PER_GPU_HOUR = {"cluster.jsonl": 2.5, "trial.jsonl": 3.5}


def options(version):
    """Each set-up of a version with its cost, cheapest first, worked out without perflake."""
    found = []
    for name, gpus in GPUS.items():
        lines = enumerate((RESULTS / name).read_text().splitlines(), start=1)
        runs = [json.loads(text) | {"line": line} for line, text in lines]
        of_version = (run for run in runs if run["version"] == version)
        for concurrency, group in groupby(of_version, lambda run: run["max_concurrency"]):
            repeats = list(group)
            throughput = median(run["output_throughput"] for run in repeats)
            [run] = (run for run in repeats if run["output_throughput"] == throughput)
            price, fleet = USD_PER_GPU_HOUR[name], math.ceil(LOAD / throughput) * gpus
            option = SimpleNamespace(
                file=name,
                line=run["line"],
                concurrency=concurrency,
                throughput=throughput,
                tpot_ms=run["median_tpot_ms"],
                qualifies=run["median_ttft_ms"] <= MAX_TTFT_MS
                and 1000 / run["median_tpot_ms"] >= MIN_SPEED,
                usd_per_million=price * gpus / (throughput * 3600) * 1e6,
                fleet=fleet,
                usd_per_hour=fleet * price,
            )
            found.append(option)
    return sorted(found, key=lambda option: option.usd_per_million)


def cheapest(version, file=None):
    return next(one for one in options(version) if one.qualifies and file in (None, one.file))


def tidy(text):
    """Its lines that are not empty, without the spaces that align columns."""
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip())


def as_pattern(shown):
    """A line of dots stands for any lines, and dots within a line for any part of it."""
    return "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in tidy(shown).splitlines()
    )


def test_the_commands_print_what_the_page_shows_and_leave_the_readers_lake_alone(tmp_path):
    checkout, theirs = tmp_path / "checkout", tmp_path / "their lake"
    shutil.copytree(ROOT / "examples", checkout / "examples")
    (checkout / ".venv/bin").mkdir(parents=True)
    (checkout / ".venv/bin/activate").write_text(f'PATH="{Path(sys.executable).parent}:$PATH"\n')
    (checkout / "perflake.toml").write_text("[prices]\nh200 = 99\n")
    before = sorted(checkout.rglob("*"))
    environment = {
        "PERFLAKE_LAKE": str(theirs),
        "PERFLAKE_CONFIG": str(checkout / "perflake.toml"),
        "TMPDIR": str(tmp_path),
        "PYTHONUNBUFFERED": "1",  # data and messages then come in the order that a terminal shows
    }

    script = "".join(f"{commands}printf %s '{END_OF_STEP}'\n" for commands, _ in STEPS)
    done = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=checkout,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    assert done.returncode == 0, done.stdout
    *printed, _ = done.stdout.split(END_OF_STEP)
    for (commands, shown), output in zip(STEPS, printed, strict=True):
        assert re.fullmatch(as_pattern(shown), tidy(output)), f"{commands}printed:\n{output}"
    assert sorted(checkout.rglob("*")) == before
    assert not theirs.exists()


def test_every_block_and_command_of_the_page_is_part_of_a_step():
    assert PAGE.count("```") == 2 * sum(bool(block) for step in STEPS for block in step)
    assert "`perflake " not in PAGE


def test_the_ranking_on_the_page_follows_from_the_files():
    limits = f"--max-ttft-ms {MAX_TTFT_MS} --min-speed {MIN_SPEED} --load {LOAD}\n"
    [shown] = (shown for commands, shown in STEPS if commands.endswith(limits))
    ranked = re.findall(r"(?m)^\d .* (\S+) (\d+) (\S+) \.\.\.$", tidy(shown))
    assert (
        ranked
        == [
            (f"{one.usd_per_million:.6f}", str(one.fleet), f"{one.usd_per_hour:g}")
            for one in options("0.12.0")
            if one.qualifies
        ][:3]
    )


def test_every_figure_in_the_prose_follows_from_the_files():
    h200, h100 = cheapest("0.12.0"), cheapest("0.12.0", "cluster.jsonl")
    old_h100 = cheapest("0.11.0", "cluster.jsonl")
    too_slow = [one for one in options("0.12.0") if one.usd_per_million < h200.usd_per_million]
    [too_busy] = {one.concurrency for one in too_slow}
    assert (h200.file, len(too_slow)) == ("trial.jsonl", 2)
    assert h200.usd_per_hour < old_h100.usd_per_hour

    prose = " ".join(re.sub(r"(?s)```.*?```|## \d\.", "", PAGE).split())
    for phrase in (
        f"within {MAX_TTFT_MS} ms, and then get at least {MIN_SPEED} tokens",
        f"need {LOAD:,} output tokens",
        f"wins, with {h200.concurrency} requests",
        f"makes {h200.throughput:,} output tokens a second for ${USD_PER_GPU_HOUR[h200.file]:.2f}",
        f"${h200.usd_per_million:.2f} for a million",
        f"needs {h200.fleet} of them, for ${h200.usd_per_hour:.2f} an hour",
        f"is {h100.fleet} GPUs for ${h100.usd_per_hour:.2f} an hour",
        f"a concurrency of {too_busy} make cheaper tokens",
        f"Line {h200.line} is the middle one",
        f"has grown by {h100.tpot_ms / old_h100.tpot_ms - 1:.1%}",
        f"still need {old_h100.fleet} GPUs, for ${old_h100.usd_per_hour:.2f} an hour",
        f"rent {h200.fleet} H200s, with vLLM 0.12.0 and {h200.concurrency} requests",
    ):
        assert phrase in prose
        prose = prose.replace(phrase, "")
    unchecked = re.sub(r"H[12]00|Qwen3-32B|0\.1[12]\.0", "", prose)
    assert re.findall(r"\S*\d\S*", unchecked) == []


def test_the_examples_say_that_they_are_made_up_and_that_changes_no_run(lake):
    assert "made up" in (RESULTS / "README.md").read_text()
    assert not ingest(lake, RESULTS).failures
    query = """
        select count(*), count(*) filter (extra::text like '%made-up figures%'), count(settings),
            count(*) filter (setup_from::text like '%README%'),
            (select count(*) from serving.claims), (select count(*) from quality.findings)
        from serving.runs
    """
    assert rows(lake, query) == [(36, 36, 0, 0, 0, 0)]
