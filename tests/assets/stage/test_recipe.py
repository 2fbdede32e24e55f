"""A lake reads a file again only when its recipe changes, so other rows need another version."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

import kernel_tool_samples
import local_tool_samples
import publisher_samples
import pytest
import server_tool_samples
import table_samples
import tool_samples as samples
from kernel_samples import attention, gemm, swept

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.read import formats, known_tools
from perflake.assets.stage import loading, serving
from perflake.assets.stage.parsing import parse
from perflake.assets.stage.recipe import code_version, recipe, versions
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.relations.tables import FILES
from support import bundled

GOLDEN = Path(__file__).with_name("golden.json")
CATALOG = Catalog.build()
UNTOLD = RawFile("samples", "name", "00", 0, "", "")
UPSTREAM = "systems/data/h200_sxm/vllm/0.12.0"

TOOL_SAMPLES = {
    "aiperf": {"aiperf.csv": samples.AIPERF_CSV, "aiperf.txt": samples.AIPERF_BOX},
    "bench_serve": {
        "vllm.jsonl": f"{samples.vllm()}\n{samples.vllm(max_concurrency=4, completed=150)}\n",
        "vllm.txt": samples.CONSOLE,
        "too-fast.json": samples.point("H200", 1, tpot_ms=2, precision="fp8"),
    },
    "guidellm": {f"guidellm-{layout}.json": samples.guidellm(layout) for layout in (1, 2, 3)},
    "inferencex": {"inferencex.json": json.dumps([samples.INFERENCEX_ROW])},
    "llama_bench": {"llama-bench.md": samples.LLAMA_BENCH},
    "llama_benchy": {"benchy.md": samples.BENCHY},
    "mlperf": {"mlperf.txt": samples.MLPERF},
}
OF_READERS = [
    (reader, f"{reader}/{name}", text)
    for module in (
        kernel_tool_samples,
        local_tool_samples,
        publisher_samples,
        server_tool_samples,
        table_samples,
    )
    for reader, its in module.SAMPLES.items()
    for name, text in its.items()
]
BUNDLED = (
    "deepseek-v41-records.md",
    "h100-sglang-context-attention.csv",
    "h200-vllm-gemm.csv",
    "rtx5090-leaderboard.txt",
    "three-mac-field-report.yaml",
)
SAMPLES = {
    **{name: bundled(name).decode() for name in BUNDLED},
    **{name: text for of_tool in TOOL_SAMPLES.values() for name, text in of_tool.items()},
    **{name: text for _, name, text in OF_READERS},
    "commands.md": "# On H200\n\n```\nvllm serve org/m -tp 2 --max-num-seqs 8\n```\n\n" + samples.CONSOLE,
    "gemm.csv": gemm("float16,1,2,3,0.01", "float16,1,2,3,0.03", "fp8,1,2,3,0", "fp8,1,2,3,fast"),
    "decode.csv": attention("A100-SXM4-80GB", "generation", "bf16,bf16,64,1,16,8,128,16383,0,1.243"),
    f"{UPSTREAM}/moe_perf.txt": "op_name,moe_dtype,num_tokens,hidden_size,inter_size,topk,num_experts,moe_tp_size,moe_ep_size,distribution,latency\n"
    "moe,float16,400,4096,1856,6,64,2,4,uniform,1\nmoe,fp8,400,4096,2048,8,64,2,4,uniform,1\n",
    f"{UPSTREAM}/collection_meta.yaml": "schema_version: 1\ntables:\n  gemm_perf: {status: partial, rows: 24}\n",
    f"providers/{'0' * 64}/Fused GEMM.py": "def gemm(x, weight):\n    return x @ weight.T\n",
    "sweep.jsonl": swept(sm_clock_mhz=1400) + swept(record_id="r2", status="failed", reason="OOM"),
    "silicon_sample.csv": "id,silicon_data_source,backend,model_path,system,mode,isl,osl,batch_size,tp_size,silicon_ttft_ms,silicon_tpot_ms\n"
    "a,silicon_concurrency=4,vllm,org/m,h200_sxm,agg,1024,1024,4,8,100.5,9.25\n",
    "results.csv": "model;GPU;date;ctx/tg;output tok/s;p95 TTFT (s);note\n"
    "Qwen3-32B;8x H200;13.10.2026;4096/128;1.234,5;0,9;new\nQwen3-32B;H100;;512;OOM;;\n",
    "post.md": "# Qwen3-32B on 2x H100\n\nA warm run decodes at **41.5 tok/s**; TTFT was 1.2 s.\n\n"
    "| Metric | vLLM | SGLang |\n|-|-|-|\n| Output tok/s | 900 | 780-820 |\n| Mean TTFT | 0.5 s | 250 ms |\n",
    "page.html": "<html><h2>L40S</h2><table><tr><th>Engine<th>Output tok/s<tr><td>vLLM<td>900</table>",
    "model_configs/org--m_config.json": '{"architectures": ["LlamaForCausalLM"], "hidden_size": 4096}',
}  # fmt: skip


def load(name):
    """All that a sample would add to a lake, by table."""
    data, tables = SAMPLES[name].encode(), {}
    file = RawFile("samples", name, hashlib.sha256(data).hexdigest(), len(data), name, name)
    if name.startswith("triton_report/"):  # Its files name no target.
        file = replace(file, given={"hardware": "H100", "framework": "vllm"})

    def keep(table, rows):
        tables[f"{table} {rows['dataset_id'][0]}"] = rows
        return "part"

    contents = loading.load([(file, parse(file, data, CATALOG))], CATALOG, lambda _: data, keep)
    files = contents[FILES].drop("fetched_at", "recipe")
    return tables | contents.frames | {FILES.name: files}


def digest(tables):
    """Empty columns, the order of rows, and the last digits of computed numbers do not count."""
    rows = sorted(
        repr([table.split()[0], *sorted(cells)])
        for table, frame in tables.items()
        for row in frame.iter_rows(named=True)
        for cells in [[(k, _written(value)) for k, value in row.items() if value is not None]]
    )
    return hashlib.sha256("\n".join(rows).encode()).hexdigest()[:16]


def _written(value):
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def entry(name):
    tables = load(name)
    format = tables[FILES.name]["format"].item()
    steps = ", ".join(f"{step} {version}" for step, version in versions(format).items())
    return {"format": format, "versions": steps, "rows": digest(tables)}


def needs_a_new_version(recorded, now):
    return recorded["rows"] != now["rows"] and recorded["versions"] == now["versions"]


@pytest.mark.parametrize("name", SAMPLES)
def test_what_a_sample_loads_changes_only_with_a_version(name):
    golden, now = json.loads(GOLDEN.read_text()), entry(name)
    assert not needs_a_new_version(golden.get(name, now), now), (
        f"{name} gives other rows. If that is meant, raise the version of the step that changed "
        f"({now['versions']}), so that lakes read their files again."
    )
    if os.environ.get("PERFLAKE_TEST_RECORD"):
        golden[name] = now
        GOLDEN.write_text(json.dumps(golden, indent=1, sort_keys=True) + "\n")
    assert golden.get(name) == now, "Run this test with PERFLAKE_TEST_RECORD=1 to record it."


def test_a_changed_reading_is_noticed_until_its_version_is_raised(monkeypatch):
    recorded, tool = entry("mlperf.txt"), known_tools()["mlperf"]
    misreads = replace(tool, from_text=lambda text: (
        replace(run, figures=run.figures[1:]) for run in tool.from_text(text)
    ))  # fmt: skip
    monkeypatch.setitem(known_tools(), "mlperf", misreads)
    assert needs_a_new_version(recorded, entry("mlperf.txt"))
    monkeypatch.setitem(known_tools(), "mlperf", replace(misreads, version=tool.version + 1))
    assert not needs_a_new_version(recorded, entry("mlperf.txt"))


def test_every_format_and_tool_has_a_sample():
    golden = json.loads(GOLDEN.read_text())
    assert {golden[name]["format"] for name in SAMPLES} == formats().keys()
    tools = {*TOOL_SAMPLES, *(reader for reader, _, _ in OF_READERS)} - formats().keys()
    assert tools == known_tools().keys() - formats().keys()


def recipes(catalog=CATALOG):
    return {format: recipe(format, [], UNTOLD, catalog) for format in formats()}


def changed_since(before):
    return {format for format, now in recipes().items() if now != before[format]}


def test_a_raised_version_changes_the_code_version_and_only_its_own_files_recipes(monkeypatch):
    before, version, form = recipes(), code_version(), formats()["leaderboard"]
    monkeypatch.setitem(formats(), "leaderboard", replace(form, version=form.version + 1))
    assert changed_since(before) == {"leaderboard"}
    assert code_version() != version


def test_a_later_step_changes_the_recipes_of_all_files_that_take_it(monkeypatch):
    before = recipes()
    monkeypatch.setattr(serving, "VERSION", serving.VERSION + 1)
    assert changed_since(before) >= {"document", "leaderboard", "tool_output"}
    assert not changed_since(before) & {"aiconfigurator", "model_config", "sweep"}


def test_an_alias_changes_the_recipe_only_of_files_that_use_its_name():
    aliased = Catalog.build(aliases={"hardware": {"big one": "h200_sxm"}})
    for name, is_same in (("hardware:big one", False), ("hardware:H100", True)):
        before, after = (recipe("document", [name], UNTOLD, one) for one in (CATALOG, aliased))
        assert (before == after) is is_same
