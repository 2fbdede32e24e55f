select model_family, hardware, framework, is_moe, count(*) as runs,
    median(abs(ttft_error_pct)) as ttft_median_error_pct,
    median(abs(tpot_error_pct)) as tpot_median_error_pct
from estimates.serving
group by all
