"""A real sshd and a real single-node Slurm, on loopback and with private settings."""

import getpass
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from daemons import daemon, is_listening, programs
from support import configure, free_port, wait_for

SLURM_CONF = """\
ClusterName=test
SlurmctldHost={node}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/ctld.pid
SlurmdPidFile={home}/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName={node} NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:2
PartitionName=test Nodes={node} Default=YES State=UP
PartitionName=hidden Nodes={node} Hidden=YES State=UP
"""


@pytest.fixture(scope="session")
def slurm():
    """The path of its slurm.conf. Its two GPUs are only device files."""
    munged, controller, node, sinfo = programs("munged", "slurmctld", "slurmd", "sinfo", root=True)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for the socket
        home.chmod(0o755)
        (home / "munge.key").write_bytes(os.urandom(64))
        (home / "munge.key").chmod(0o600)
        for gpu in ("gpu0", "gpu1"):
            subprocess.run(["mknod", home / gpu, "c", "1", "3"], check=True)
        (home / "gres.conf").write_text(f"Name=gpu File={home}/gpu[0-1]\n")
        name = socket.gethostname().partition(".")[0]
        (home / "slurm.conf").write_text(
            SLURM_CONF.format(home=home, node=name, ports=[free_port(), free_port()])
        )
        env = os.environ | {"SLURM_CONF": str(home / "slurm.conf")}

        files = (
            f"--{kind}={home}/munge.{end}"
            for kind, end in (
                ("socket", "socket"),
                ("key-file", "key"),
                ("pid-file", "pid"),
                ("seed-file", "seed"),
            )
        )
        stack.enter_context(daemon(munged, "--foreground", "--force", *files))
        wait_for((home / "munge.socket").exists, 20, "munged")
        stack.enter_context(daemon(controller, "-D", env=env))
        stack.enter_context(daemon(node, "-D", "-N", name, env=env))
        state = [sinfo, "--noheader", "--format=%t"]
        wait_for(
            lambda: subprocess.run(state, env=env, capture_output=True).stdout.strip() == b"idle",
            60,
            "Slurm",
        )
        yield home / "slurm.conf"
        subprocess.run(["scancel", "--user=root"], env=env, check=True)  # a job outlives its slurmd
        wait_for(
            lambda: not subprocess.check_output(["squeue", "--noheader"], env=env), 60, "its jobs"
        )


@pytest.fixture
def sshd(tmp_path):
    """`config` is a user's SSH config, in which the server is `gpu-box`."""
    server, keygen, _ = programs("sshd", "ssh-keygen", "ssh")
    home, port = tmp_path / "ssh", free_port()
    home.mkdir()
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host", "user"):
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
    (home / "known_hosts").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
    (home / "config").write_text(
        f"Host gpu-box\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\n"
        f"IdentityFile {home}/user\nIdentitiesOnly yes\nUserKnownHostsFile {home}/known_hosts\n"
        "StrictHostKeyChecking no\n"  # which perflake must overrule
    )
    (home / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n"
        f"UsePAM no\nStrictModes no\nPidFile none\nAcceptEnv SLURM_CONF\n"
        f"SetEnv PERFLAKE_DEVICE_LOCKS={tmp_path}\n"
    )
    with daemon(server, "-D", "-f", home / "sshd_config") as process:
        wait_for(lambda: is_listening(port), 20, "sshd")
        yield SimpleNamespace(
            config=home / "config", known_hosts=home / "known_hosts", process=process
        )


@pytest.fixture
def runner(lake, tmp_path):
    """Configure the runner `box`. Its Python and its folder have names that a shell would act on."""
    odd = tmp_path / "a b'$(touch pwned);`touch pwned` %j"
    odd.mkdir()
    python = odd / "python"
    # One thread: torch's threads spin, and crawl when other tests share the cores.
    python.write_text(f'#!/bin/sh\nOMP_NUM_THREADS=1 exec {sys.executable} "$@"\n')
    python.chmod(0o755)

    def configured(more=""):
        paths = f'python = "{python}"\nworkdir = "{odd}/work"'
        configure(lake, f'[runners.box]\ndevice = "cpu"\n{paths}\n{more}')
        return odd / "work"

    yield configured
    assert not [*tmp_path.rglob("pwned"), *Path.home().glob("pwned")]
