"""Where each process that the collector starts begins. Its first argument names its role."""

import json
import sys
from pathlib import Path


def main() -> None:
    role, *arguments = sys.argv[1:]
    if role == "task":
        from . import slurm

        slurm.run_task(Path(arguments[0]))
    elif role == "probe":
        from . import devices

        print("\n" + json.dumps(devices.describe(arguments[0])))
    else:
        from . import worker
        from .job import Method
        from .ranks import Rank

        method, index, rank = map(json.loads, arguments)
        worker.serve(Method(**method), index, rank and Rank(*rank))
