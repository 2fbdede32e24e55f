"""Work that kills its own process halfway. The modules are imported once, and forked each time."""

import itertools
import multiprocessing
import os
import signal

from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import Bucket

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "support", "great_expectations"])


def is_killed(fatal, work, *arguments):
    """Do `work` in a process that gets SIGKILL before its step number `fatal`, if it has one.

    A step is a flush or, with a bucket, a write to it. The numbers from 1 up visit every state.
    """
    process = _FORKS.Process(target=_work, args=(fatal, work, arguments, dict(os.environ)))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _work(fatal, work, arguments, environment):
    os.environ.clear()
    os.environ.update(environment)
    calls = itertools.count(1)

    def or_die(step):
        def stepped(*arguments):
            if next(calls) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return step(*arguments)

        return stepped

    if Lake.locate().is_in_a_bucket:
        Bucket.put, Bucket.create = or_die(Bucket.put), or_die(Bucket.create)
        Bucket.delete = or_die(Bucket.delete)
    else:
        atomic.flush = or_die(atomic.flush)
    work(*arguments)
