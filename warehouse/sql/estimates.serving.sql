with predictions as (
    from journal.predictions
    semi join serving.runs using (run_id, fingerprint)
    where release <= (select release from lineage.lake)
    qualify row_number() over (partition by run_id order by logged_at desc) = 1
)
select *,
    nullif(coalesce(ttft_mean_ms, ttft_ms, ttft_median_ms), 0) as measured_ttft_ms,
    nullif(coalesce(tpot_mean_ms, tpot_ms, tpot_median_ms), 0) as measured_tpot_ms,
    100 * (predicted_ttft_ms / measured_ttft_ms - 1) as ttft_error_pct,
    100 * (predicted_tpot_ms / measured_tpot_ms - 1) as tpot_error_pct
from serving.results
join predictions using (run_id)
anti join (from quality.findings where severity = 'error') using (run_id)
