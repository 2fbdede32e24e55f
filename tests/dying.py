"""Work that kills its own process halfway. The modules are imported once, and forked each time."""

import itertools
import multiprocessing
import os
import signal

from perflake.warehouse.storage import atomic

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "support", "great_expectations"])


def is_killed(fatal, work, *arguments):
    """Do `work` in a process that gets SIGKILL before its flush number `fatal`, if it has one.

    Every write to the lake ends in a flush, so the numbers from 1 up visit every state on disk.
    """
    process = _FORKS.Process(target=_work, args=(fatal, work, arguments))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _work(fatal, work, arguments):
    flush, calls = atomic.flush, itertools.count(1)

    def flush_or_die(path):
        if next(calls) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        flush(path)

    atomic.flush = flush_or_die
    work(*arguments)
