"""How the collector starts its own processes."""

import json
import sys
from pathlib import Path


def command(*arguments: str) -> list[str]:
    """To start another of the collector's roles, from wherever this copy lies."""
    package = __name__.rpartition(".")[0]
    root = Path(__file__).parents[package.count(".") + 1]
    start = f"import sys; sys.path[0] = sys.argv.pop(1); from {__name__} import main; main()"
    return [sys.executable, "-c", start, str(root), *arguments]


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

        worker.serve(json.loads(arguments[0]), int(arguments[1]))
