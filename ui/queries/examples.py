"""Queries to start from."""

EXAMPLES = {
    "What the lake holds": """\
select op, hardware, framework, framework_version, row_count, flagged_rows
from kernels.datasets
order by row_count desc""",
    "The best GEMM rate per dtype": """\
select hardware, gemm_dtype, max(tflops) as tflops,
    arg_max(file_id, tflops) as file_id, arg_max(source_row, tflops) as source_row
from kernels.gemm
where len(flags) = 0
group by all
order by tflops desc""",
    "One layer's latency as the batch grows": """\
pivot (
    select m, gemm_dtype, latency_ms from kernels.gemm
    where hardware = 'h200_sxm' and framework = 'vllm' and framework_version = '0.12.0'
        and n = 8192 and k = 8192
) on gemm_dtype using median(latency_ms)
order by m""",
    "The best serving set-ups at 50 tok/s per user": """\
select comparability_key, basis, hardware, gpu_count, framework, user_speed,
    output_throughput_per_gpu, usd_per_million_output_tokens, file_id, source_row
from serving.best(null, 50, null)
where rank = 1""",
    "Where each file came from": """\
select name, origin, licence, rows_in, rows_loaded, rows_quarantined
from lineage.files
order by name""",
}
