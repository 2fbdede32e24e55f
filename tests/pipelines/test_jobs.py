from perflake.pipelines import project
from perflake.warehouse import settings
from support import configure, gemm_csv, ingest, one, rows, scaled, write


def job(lake, name):
    return project.build(lake, settings.load(lake)).resolve_job_def(name)


def test_the_job_ingest_takes_its_sources_and_force_by_these_names(lake, tmp_path):
    unlabelled = {"supplied": {"hardware": "H100"}, "sources": [str(tmp_path / "a.csv")]}
    ops = {
        "fetched_files": {"config": unlabelled},
        "candidate_release": {"config": {"force": True}},
    }
    ingest(lake, write(tmp_path / "a.csv", gemm_csv(device="")), hardware="H100")
    write(tmp_path / "a.csv", gemm_csv(device="", ms=[16]))
    assert job(lake, "ingest").execute_in_process({"ops": ops}).success
    assert rows(lake, "select hardware, row_count from kernels.datasets") == [("h100_sxm", 4)]


def test_gc_runs_as_a_job(lake, tmp_path):
    configure(lake, "[retention]\nkeep_days = 0")
    for factor in (1, 2):
        ingest(lake, write(tmp_path / "a.csv", gemm_csv(latency=scaled(factor))))
    assert job(lake, "gc").execute_in_process().success
    assert one(lake, "select release from lineage.releases where expired") == 1


def test_the_backtest_job_tests_each_table_and_no_ingest_does(lake, tmp_path, cli):
    assert cli("ingest", write(tmp_path / "a.csv", gemm_csv(ms=range(16, 200, 16)))).status == 0
    assert one(lake, "select count(*) from estimates.backtests") == 0
    assert job(lake, "backtest").execute_in_process().success
    assert one(lake, "select count(*) from estimates.backtests where gap = 'unseen m'") == 1
