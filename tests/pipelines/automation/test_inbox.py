import dagster as dg

from perflake.pipelines import project
from perflake.warehouse import settings
from support import configure, gemm_csv, rows, write

UNLABELLED = gemm_csv(device="")


def ticks(lake):
    """Yields the configurations of the runs that each tick of the sensor asks for."""
    built, cursor = project.build(lake, settings.load(lake)), None
    while True:
        context = dg.build_sensor_context(cursor=cursor, definitions=built)
        tick = built.resolve_sensor_def("inbox").evaluate_tick(context)
        cursor = tick.cursor
        yield [request.run_config for request in tick.run_requests]


def test_the_sensor_ingests_a_file_once_with_the_settings_of_the_inbox(lake):
    patterns = "path_patterns = ['{hardware}/**']"
    configure(lake, f"[sources.inbox]\nsettle_s = 0\nlicence = 'MIT'\n{patterns}")
    write(lake.inbox / "h100/a.csv", UNLABELLED)
    tick = ticks(lake)
    [config] = next(tick)
    job = project.build(lake, settings.load(lake)).resolve_job_def("ingest")
    assert job.execute_in_process(config).success
    assert rows(lake, "select hardware from kernels.datasets") == [("h100_sxm",)]
    assert rows(lake, "select source, licence from lineage.files") == [("inbox/h100/a.csv", "MIT")]
    assert next(tick) == []
    write(lake.inbox / "h100/a.csv", UNLABELLED * 2)
    assert len(next(tick)) == 1


def test_the_sensor_waits_as_long_as_the_settings_say(lake):
    configure(lake, "[sources.inbox]\nsettle_s = 3600")
    write(lake.inbox / "a.csv", UNLABELLED)
    tick = ticks(lake)
    assert next(tick) == next(tick) == []
    configure(lake, "[sources.inbox]\nsettle_s = 0")
    assert len(next(tick)) == 1


def test_the_sensor_starts_off_if_the_inbox_is_not_enabled(lake):
    configure(lake, "[sources.inbox]\nenabled = false")
    sensor = project.build(lake, settings.load(lake)).resolve_sensor_def("inbox")
    assert sensor.default_status == dg.DefaultSensorStatus.STOPPED
