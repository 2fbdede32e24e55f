"""Sweeps from end to end, on a CPU, through each kind of runner."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import dagster as dg
import psutil
import pytest
import torch

from perflake.pipelines import instance, project
from perflake.pipelines.collector.devices import cpu_name
from perflake.warehouse import settings
from support import CLI, configure, gemm_csv, ingest, one, rows, wait_for, write

STATUS = "select status, planned, measured, skipped, failed, pending from sweeps.status"
SWEPT = "select count(*), count(distinct m) from kernels.gemm where framework = 'torch'"


@pytest.fixture
def shapes(tmp_path):
    def of(count):
        lines = (f"bf16,{1 + m},64,64" for m in range(count))
        return write(
            tmp_path / f"shapes-{count}.csv",
            "\n".join(["gemm_dtype,m,n,k", *lines, "nvfp4,1,1,1\n"]),
        )

    return of


def over_ssh(sshd, kind="ssh"):
    return f'kind = "{kind}"\nhost = "gpu-box"\nssh_options = ["-F", "{sshd.config}", "-o", "SendEnv=SLURM_CONF"]\n'


def collectors(workdir):
    return [
        p
        for p in psutil.process_iter(["cmdline"])
        if str(workdir) in " ".join(p.info["cmdline"] or ())
    ]


@pytest.fixture
def started(lake):
    """Start a sweep in a process of its own, and return once it has its first result."""
    with ExitStack() as stack:

        def start(file):
            command = [*CLI, "sweep", "gemm", "--runner", "box", "--shapes", file]
            process = subprocess.Popen(
                command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
            )
            stack.callback(process.kill)
            wait_for(
                lambda: list(lake.sweeps.glob("*/results.jsonl")) or process.poll(), 120, "a result"
            )
            return process

        yield start


def test_results_come_back_as_an_ordinary_source_and_sweeps_append(lake, runner, shapes, cli):
    workdir = runner()
    result = cli("sweep", "gemm", "--runner", "box", "--shapes", shapes(3))
    assert result.status == 0, result.err
    assert rows(lake, STATUS) == [("partial", 4, 3, 1, 0, 0)]
    [(hardware, *labels)] = rows(
        lake,
        "select hardware, framework, framework_version, source, timing_method from kernels.datasets",
    )
    assert (hardware[:4], *labels) == ("cpu_", "torch", torch.__version__, "sweeps", "wall_clock")
    joined = (
        "from kernels.gemm join sweeps.measurements as s using (file_id, source_row, latency_ms)"
    )
    assert (
        one(
            lake,
            f"select count(*) {joined} where tflops > 0 and cpu_threads > 0 and json_array_length(samples_ms) >= 3",
        )
        == 3
    )
    assert "no function gemm_nvfp4" in one(lake, "select reason from sweeps.unmeasured")
    [line] = cli(
        "trace", *rows(lake, "select file_id, source_row from kernels.gemm")[0], "--format", "json"
    ).json()
    assert json.loads(line["line"])["status"] == "measured"
    assert [path.suffix for path in workdir.iterdir()] == [".zip"]

    assert cli("sweep", "gemm", "--runner", "box", "--shapes", shapes(1)).status == 0
    assert rows(lake, SWEPT) == [(4, 3)]


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has CUDA")
def test_a_sparse_sweep_stops_once_a_round_is_foreseen(lake, runner, tmp_path, cli):
    runner('kind = "local"')
    ingest(
        lake,
        write(
            tmp_path / "grid.csv",
            gemm_csv(ms=range(1, 101)).replace(",2048", ",16").replace(",4096", ",32"),
        ),
    )
    options = ("--plan", "sparse", "--of", "h200/vllm", "--target-error", 100)
    result = cli("sweep", "gemm", "--runner", "box", *options)
    assert "foreseen with a median error" in result.err
    assert rows(lake, STATUS) == [("complete", 72, 72, 0, 0, 0)]
    seconds = one(lake, "select list(seconds order by logged_at) from journal.sweeps")
    assert seconds == sorted(seconds)  # A second round does not start the clock again.


def test_asking_for_cuda_without_one_is_an_error(lake, runner, cli):
    runner()
    result = cli("sweep", "gemm", "--runner", "box", "--device", "cuda", "--plan", "smoke")
    assert (result.status, "CUDA is not available" in result.err) == (1, True)
    assert rows(lake, STATUS) == [("partial", 6, 0, 0, 0, 6)]


def test_a_budget_ends_a_sweep_as_partial(lake, runner, shapes, cli):
    runner()
    result = cli("sweep", "gemm", "--runner", "box", "--shapes", shapes(2000), "--budget", 2)
    assert (result.status, "Run it again" in result.err) == (0, True)
    assert one(
        lake, "select status = 'partial' and measured > 0 and pending > 1000 from sweeps.status"
    )


def test_after_a_lost_connection_the_job_stops_and_a_rerun_measures_the_rest(
    lake, runner, shapes, started, sshd, cli
):
    workdir = runner(over_ssh(sshd))
    sweep = started(shapes(60))
    [ssh] = (child for child in psutil.Process(sweep.pid).children() if child.name() == "ssh")
    ssh.kill()
    assert "was lost" in sweep.communicate(timeout=120)[1]
    assert (sweep.returncode, one(lake, "select status from sweeps.status")) == (1, "partial")
    wait_for(lambda: not collectors(workdir), 30, "the remote job to stop")
    assert 0 < rows(lake, SWEPT)[0][0] < 60

    assert cli("sweep", "gemm", "--runner", "box", "--shapes", shapes(60)).status == 0
    assert rows(lake, STATUS) == [("partial", 61, 60, 1, 0, 0)]
    assert rows(lake, SWEPT) == [(60, 60)]


def test_the_doctor_says_what_to_mend(lake, runner, sshd, cli):
    def last_check():
        result = cli("sweep", "--doctor", "--runner", "box", "--format", "json")
        return result.status, result.json()[-1]["detail"]

    runner(over_ssh(sshd) + 'hardware = "H100"')
    status, detail = last_check()
    assert (status, detail.startswith("Set the runner's hardware to cpu_")) == (1, True)
    configure(lake, f'[runners.box]\npython = "/no/python"\n{over_ssh(sshd)}')
    assert last_check() == (1, "gpu-box has no /no/python. Set the runner's python.")
    sshd.known_hosts.write_text("")
    assert "host key of gpu-box is unknown" in last_check()[1]


def test_a_user_s_ssh_options_win_over_ours(runner, sshd, cli):
    sshd.known_hosts.write_text("")
    runner(over_ssh(sshd).replace('"-F"', '"-oStrictHostKeyChecking=accept-new", "-F"'))
    assert cli("sweep", "--doctor", "--runner", "box").status == 0
    assert "ssh-ed25519" in sshd.known_hosts.read_text()


def test_a_provider_file_travels_through_ssh_to_a_hidden_slurm_partition(
    lake, runner, shapes, sshd, slurm, cli, tmp_path, monkeypatch
):
    """Slurm hides nothing from root, so squeue is run as nobody."""
    squeue = write(
        tmp_path / "bin/squeue",
        f'#!/bin/sh\nexec setpriv --reuid=65534 --regid=65534 --clear-groups {shutil.which("squeue")} "$@"\n',
    )
    squeue.chmod(0o755)
    monkeypatch.setenv("SLURM_CONF", str(slurm))
    workdir = runner(over_ssh(sshd, "slurm") + 'tasks = 1\npartition = "hidden"')
    python = workdir.with_name("python")
    exports = f"export PATH={squeue.parent}:$PATH SQUEUE_PARTITION=test\n"
    python.write_text(python.read_text().replace("\n", f"\n{exports}", 1))
    file = write(tmp_path / "my kernel.py", "def gemm(x, weight):\n    return x @ weight.T\n")
    result = cli("sweep", "gemm", "--runner", "box", "--shapes", shapes(3), "--provider", file)
    assert result.status == 0, result.err
    assert rows(lake, "select framework, count(*) from kernels.gemm group by all") == [
        ("my_kernel", 3)
    ]


def test_slurm_through_a_login_node_is_cancelled_and_resumed(
    lake, runner, shapes, started, sshd, slurm, cli, monkeypatch
):
    monkeypatch.setenv("SLURM_CONF", str(slurm))
    workdir = runner(
        over_ssh(sshd, "slurm")
        + 'tasks = 2\ngres = "gpu:1"\nslurm_options = ["--comment=$(touch pwned)"]'
    )

    def queue():
        return subprocess.check_output(
            ["squeue", "--noheader", "--array", "--format=%K %b"], text=True
        ).split()

    sweep = started(shapes(60))
    assert sorted(queue()) == ["0", "1", "gres:gpu:1", "gres:gpu:1"]
    sweep.send_signal(signal.SIGINT)
    said = sweep.communicate(timeout=120)[1]
    assert "cancelled" in said and "Traceback" not in said
    wait_for(lambda: not queue() and not collectors(workdir), 60, "the Slurm job to stop")
    assert one(lake, "select status from sweeps.status") == "partial"

    result = cli("sweep", "gemm", "--runner", "box", "--shapes", shapes(60))
    assert result.status == 0, result.err
    assert rows(lake, SWEPT) == [(60, 60)]


def test_a_pre_empted_slurm_job_is_partial(lake, runner, shapes, started, slurm, cli, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(slurm))
    runner('kind = "slurm"\ntasks = 1\npartition = "nowhere"')
    assert "partition" in cli("sweep", "--doctor", "--runner", "box").out
    runner('kind = "slurm"\ntasks = 1')
    sweep = started(shapes(2000))
    subprocess.run(["scancel", f"--user={os.getuid()}"], check=True)
    assert "stopped early" in sweep.communicate(timeout=120)[1]
    assert (sweep.returncode, one(lake, "select status from sweeps.status")) == (1, "partial")
    assert one(lake, "select failed from sweeps.status") == 0
    assert rows(lake, SWEPT)[0][0] == one(lake, "select measured from sweeps.status") > 0


def test_the_launchpads_defaults_run(lake, tmp_path):
    configure(lake, f'[runners.local]\nworkdir = "{tmp_path}/work"')
    built = project.build(lake, settings.load(lake))
    assert built.resolve_job_def("sweep").execute_in_process().success
    assert rows(lake, STATUS) == [("complete", 6, 6, 0, 0, 0)]
    tick = built.resolve_schedule_def("sweep_local").evaluate_tick(
        dg.build_schedule_context(repository_def=built.get_repository_def())
    )
    assert len(tick.run_requests) == 7


def test_the_sensor_remeasures_a_finding_once_within_its_budget(lake, runner, tmp_path):
    def spiked(at):
        table = gemm_csv(
            device=cpu_name(),
            ms=range(1, 7),
            latency=lambda d, m, n, k: 9.0 if (m, n, k) == (at, 2048, 2048) else 1.0,
        )
        ingest(lake, write(tmp_path / "table.csv", table))

    def tick():
        built = project.build(lake, settings.load(lake))
        sensor = built.resolve_sensor_def("remeasure")
        with instance.open_instance(lake) as dagster:
            context = dg.build_sensor_context(instance=dagster, definitions=built)
            requests = sensor.evaluate_tick(context).run_requests
        return sensor.default_status.value, [
            (built.resolve_job_def("sweep"), r.run_config) for r in requests
        ]

    spiked(3)
    assert tick() == ("STOPPED", [])
    runner('hardware = "H100"')
    assert tick() == ("RUNNING", [])
    runner(f'hardware = "{cpu_name()}"\ndaily_budget_minutes = 10')
    [(job, config)] = tick()[1]
    assert config["ops"]["measure"]["config"]["budget_s"] == 600
    assert job.execute_in_process(config).success

    evidence = """
        select role, shape ->> 'm', original_ms, original_framework, framework, f.check from sweeps.evidence as e
        join quality.findings as f on (f.file_id, f.source_row) = (finding_file_id, finding_source_row)
        order by 2
    """
    assert rows(lake, evidence) == [
        ("neighbour", "2", 1, "vllm", "torch", "spike"),
        ("flagged", "3", 9, "vllm", "torch", "spike"),
        ("neighbour", "4", 1, "vllm", "torch", "spike"),
    ]
    assert rows(
        lake, "select max(latency_ms), count(*) from kernels.gemm where framework = 'vllm'"
    ) == [(9, 24)]
    assert tick()[1] == []

    spiked(5)
    [(_, config)] = tick()[1]
    assert config["ops"]["measure"]["config"]["budget_s"] < 600
    runner(f'hardware = "{cpu_name()}"\ndaily_budget_minutes = 0.5')
    assert tick()[1] == []
