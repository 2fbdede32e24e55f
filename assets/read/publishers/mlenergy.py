"""A task of the ML.ENERGY leaderboard. Its figures are of the steady state, and of all GPUs."""

from perflake.assets.read.reading import Format, Reading, Run
from perflake.assets.read.text import json_nodes
from perflake.assets.read.text.json_nodes import Node
from perflake.assets.read.tools.record import Record, count, malformed, per, words
from perflake.warehouse.catalog.publishers import MLENERGY
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.errors import UnknownFormat
from perflake.warehouse.storage.content import Content, Text

_THROUGHPUT = "output_throughput_tokens_per_sec"


def read(content: Content, path: str) -> Reading | None:
    if not isinstance(content, Text) or '"task_display_name"' not in content.text:
        return None
    runs = []
    for top in json_nodes.scan(content.text):
        if not isinstance(top.value, dict) or not {"task", "configurations"} <= top.value.keys():
            return None
        if top.value.get("architecture") == "diffusion":
            raise UnknownFormat("it is an ML.ENERGY task for images or video, with no LLM runs.")
        [listed] = {name: n for name, n in top.children() if name == "configurations"}.values()
        runs += [_run(node, str(top.value["task"])) for _, node in listed.children()]
    return Reading(len(runs), runs=runs, publisher=MLENERGY)


def _run(node: Node, task: str) -> Run:
    if not isinstance(node.value, dict):
        return malformed(MLENERGY.name, node.line, "The configuration is no object.", node.text)
    record = Record(MLENERGY.name, dict(node.value), node.line, node.text)
    fields, take = record.fields, record.take
    speed = per(fields.get(_THROUGHPUT), fields.get("avg_batch_size"))
    record.figure(f"{_THROUGHPUT} / avg_batch_size", speed, "decode_speed", "mean")
    record.rates({_THROUGHPUT: "output_throughput", "energy_per_token_joules": "energy_per_token"})
    record.figure("avg_power_watts", take("avg_power_watts"), "power", "mean")
    for stat in ("median", "p90", "p95", "p99"):
        record.figure(f"{stat}_itl_ms", take(f"{stat}_itl_ms"), "itl", stat)

    # With experts spread over all GPUs, its data parallelism is that of the attention alone.
    experts, ranks = count(take("expert_parallel")), count(take("data_parallel")) or 1
    splits_attention = ranks > 1 and (experts or 1) > 1
    setup = Setup(
        model=words(take("model_id")),
        hardware=words(take("gpu_model")),
        gpu_count=count(take("num_gpus")),
        framework="vllm",  # The file does not say so, but the benchmark runs nothing else.
        precision=words(take("weight_precision")),
        tensor_parallel=count(take("tensor_parallel")),
        expert_parallel=experts,
        data_parallel=ranks if ranks > 1 and not splits_attention else None,
        attention_dp=splits_attention or None,
        output_tokens=count(take("avg_output_len")),
        concurrency=count(take("max_num_seqs")),
        scenario=f"ML.ENERGY {task}",
        power_scope="gpus",
    )
    return record.run(setup)


FORMAT = Format("mlenergy", "a task of the ML.ENERGY leaderboard", read, "runs", version=1)
