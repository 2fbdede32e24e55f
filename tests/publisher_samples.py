"""Small files in each publisher's layout. The figures are invented."""

import csv
import io
import json

MEANS = {"mean_ttft": 0.26012345678901234, "mean_tpot": 0.0153456789}


def inferencex(day="2026-03-25", scale=1.0, **changes):
    """8 B200 make 64 x 922 tokens in 14.4 s, which is 512 tok/s each. `scale` slows it down."""
    times = {"median_ttft": 0.2112345, "median_tpot": 0.0154321, "median_e2el": 14.412345, **MEANS}
    rates = {"tput_per_gpu": 1024.345, "output_tput_per_gpu": 512.123}
    metrics = {k: v * scale for k, v in times.items()} | {k: v / scale for k, v in rates.items()}
    sizes = {"tp": 8, "ep": 8, "dp_attention": False, "num_workers": 0}
    return {
        **{"hardware": "b200", "framework": "sglang", "model": "dsr1", "precision": "fp8"},
        **{"spec_method": "none", "disagg": False, "is_multinode": False},
        **{f"{pool}_{key}": size for pool in ("prefill", "decode") for key, size in sizes.items()},
        **{"num_prefill_gpu": 64, "num_decode_gpu": 64, "isl": 1024, "osl": 1024, "conc": 64},
        **{"image": "lmsysorg/sglang:v0.5.9-cu130", "date": day},
        **changes,
        "metrics": metrics | changes.get("metrics", {}),
    }


def in_history(row):
    metrics = {k: v for k, v in row["metrics"].items() if not k.startswith(("mean_", "std_"))}
    return row | {"metrics": metrics}


def silicon_row(
    sizes="64,1,8,8",
    origin="db-dump/2026-04-27; silicon_concurrency=64; measured=2026-03-25T00:00:00.000Z",
    model="deepseek-ai/DeepSeek-R1",
    ttft=260.12345678901234,
    tpot=15.3456789,
):
    return f"dsr1_b200,{origin},sglang,0.5.9,{model},b200_sxm,fp8,agg,1024,1024,64,{sizes},{ttft},{tpot}"


def silicon(*rows):
    header = (
        "id,silicon_data_source,backend,backend_version,model_path,system,precision,mode,isl,osl,"
        "batch_size,tp_size,attention_dp_size,moe_tp_size,moe_ep_size,silicon_ttft_ms,silicon_tpot_ms"
    )
    return "\n".join([header, *rows]) + "\n"


def mlperf(benchmark="llama2-70b-99", **changes):
    return {
        **{"ID": "5.1-0900", "Submitter": "Acme", "Category": "closed", "System": "Box 8"},
        **{"Platform": "box8", "Model": benchmark, "UsedModel": benchmark, "Scenario": "Offline"},
        **{"Nodes": 1, "Accelerator": "NVIDIA B200-SXM-180GB", "a#": 8, "version": "v5.1"},
        **{"Software": "TensorRT 10", "Performance_Result": 1e5, "Performance_Units": "Tokens/s"},
        **changes,
    }


MLPERF_CSV = (
    "Organization,Division,SystemName,Platform,Model,MlperfModel,Scenario,Result,number_of_nodes,"
    "accelerator_model_name,accelerators_per_node,version,Units\n"
    "Acme,closed,Box 9,box9,deepseek-r1,deepseek-r1,Offline,40000.0,2,NVIDIA B300,8.0,v6.1,Tokens/s\n"
    "Acme,closed,Box 9,box9,deepseek-r1,deepseek-r1,Offline,24000.0,2,NVIDIA B300,8.0,v6.1,Watts\n"
)

_ATLAS = """id model params quant hardware ram_gb backend ctx batch tps pp_tps pp_tokens tg_tokens
ttft_s power_w date provenance source_url source_name retrieved quote notes flags"""


def tokatlas(*changes):
    """Unchanged, a row is the first of the bundled DeepSeek V4.1 page."""
    row = {"id": "a", "model": "DeepSeek V4.1", "quant": "FP8", "hardware": "MI355X"}
    row |= {"backend": "vLLM", "ctx": 8192, "batch": 256, "tps": "3827.03", "tg_tokens": 1024}
    row |= {"date": "2026-10-01", "provenance": "community", "source_name": "A pull request"}
    row |= {
        "source_url": "https://example.org/1",
        "notes": "MI355X TP4, mean TPOT 50 ms; config=on",
    }
    text = io.StringIO()
    writer = csv.DictWriter(text, _ATLAS.split())
    writer.writeheader()
    writer.writerows(row | one for one in changes)
    return text.getvalue()


def mlenergy(task="gpqa", *changes):
    row = {"model_id": "deepseek-ai/DeepSeek-R1", "gpu_model": "B200", "num_gpus": 8}
    row |= {"tensor_parallel": 1, "expert_parallel": 8, "data_parallel": 1, "max_num_seqs": 16}
    row |= {"weight_precision": "fp8", "avg_batch_size": 15.0, "avg_output_len": 900.4}
    row |= {"output_throughput_tokens_per_sec": 600.0, "avg_power_watts": 3000.0}
    row |= {"energy_per_token_joules": 5.0, "median_itl_ms": 24.0, "p99_itl_ms": 40.0}
    listed = [row | one for one in changes or [{}]]
    return json.dumps({"configurations": listed, "task": task, "task_display_name": task}, indent=2)


def skypilot(*rows):
    header = "InstanceType,AcceleratorName,AcceleratorCount,vCPUs,Price,Region,GpuInfo,SpotPrice"
    return "\r\n".join([header, *rows]) + "\r\n"


NEBIUS = skypilot(
    "cpu-small,,0,4,0.1,north,,",
    "gpu-b200-sxm_1gpu,B200,1,20,3.0,north,,1.0",
    "gpu-b200-sxm_8gpu,B200,8,160,40.0,north,,16.0",
    "gpu-h200-sxm_8gpu,H200,8.0,128,16.0,west,,",
)
VERDA = skypilot("8B200,B200,8.0,240,32.0,FIN,,0.00")

ARGONNE = (
    "Hardware,Num of Hardware,Framework,Model,Input Output Length,Batch Size,Latency,Throughput\n"
    "Nvidia H100 GPU,4,vLLM,meta-llama/Llama-2-70b-hf,1024,16,32.0,1024.0\n"
    "Intel PVC GPU,1,llama.cpp,meta-llama/Llama-2-7b-hf,128,64,8.0,32.0"
)

SAMPLES = {
    "argonne": {"All_results.csv": ARGONNE},
    "mlenergy": {"gpqa.json": mlenergy()},
    "skypilot": {"vms.csv": NEBIUS},
    "tokatlas": {"records.csv": tokatlas({}, {"batch": 1, "tps": 90})},
    "silicon_sample": {"silicon_sample.csv": silicon(silicon_row())},
    "mlperf_summary": {"summary.csv": MLPERF_CSV},
    "inferencex": {"benchmarks.json": json.dumps([inferencex()])},
}
