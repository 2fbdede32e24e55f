"""Argonne's LLM-Inference-Bench: offline batches whose prompts and answers have one length."""

from math import isclose

from perflake.assets.read.publishers.header import read_runs
from perflake.assets.read.reading import Format, Reading, Run
from perflake.assets.read.tools.record import Record, count, number, words
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.publishers import ARGONNE
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.storage.content import Content

_DEVICES = {"Intel PVC GPU": "Intel Max 1550"}


def read(content: Content, path: str) -> Reading | None:
    return read_runs(ARGONNE, content, "latency|throughput", _run)


def _run(record: Record) -> Run:
    take = record.take
    framework, device = words(take("framework")), words(take("hardware"))
    length, batch = count(take("input_output_length")), count(take("batch_size"))
    # llama-bench's batch size is how much of the prompt it reads at once. One sequence ran.
    is_one_stream = (framework or "").lower() == "llama.cpp"
    sequences = 1 if is_one_stream else batch

    latency, throughput = take("latency"), take("throughput")
    record.figure("Latency", latency, "e2e_latency", unit="s")
    record.figure("Throughput", throughput, "total_throughput")
    done = (number(latency) or 0) * (number(throughput) or 0)
    asked = 2 * (length or 0) * (sequences or 0)
    if done and asked and not isclose(done, asked, rel_tol=0.1):
        said = f"Its throughput and latency make {done:,.0f} tokens, but it asked for {asked:,}."
        record.findings.append(Problem("contradicts_tokens", "error", said))

    setup = Setup(
        model=words(take("model")),
        hardware=_DEVICES.get(device or "", device),
        gpu_count=count(take("num_of_hardware")),
        framework=framework,
        input_tokens=length,
        output_tokens=length,
        concurrency=sequences,
        scenario="offline batch",
        settings={"n_batch": batch if is_one_stream else None},
    )
    return record.run(setup)


FORMAT = Format("argonne", "LLM-Inference-Bench's results", read, "runs", version=1)
