from loaded import has
from publisher_samples import ARGONNE


def test_its_throughput_counts_both_lengths_of_the_whole_batch(check):
    batch, _ = check(ARGONNE).rows.to_dicts()
    has(batch, hardware="h100_sxm", gpu_count=4, concurrency=16, total_throughput=1024)
    has(batch, e2e_latency_ms=32_000, workload="1,024 in, 1,024 out, offline batch")


def test_llama_cpps_batch_size_is_no_concurrency(check):
    _, stream = check(ARGONNE).rows.to_dicts()
    has(stream, hardware="max_1550", concurrency=1, settings={"n_batch": "64"}, flags=[])


def test_figures_that_do_not_make_the_tokens_asked_for_are_flagged(check):
    assert check(ARGONNE.replace("32.0,1024.0", "32.0,512.0")).flagged("contradicts_tokens") == [2]
