"""How the collector starts its own processes."""

import sys
from pathlib import Path


def command(*arguments: str) -> list[str]:
    """To start another of the collector's roles, from wherever this copy lies."""
    package = __name__.rpartition(".")[0]
    root = Path(__file__).parents[package.count(".") + 1]
    start = f"import sys; sys.path[0] = sys.argv.pop(1); from {package}.main import main; main()"
    return [sys.executable, "-c", start, str(root), *arguments]
