"""Importing this does all that a writer imports late, so that the soak's forks start at once.

It must start no thread, since a fork has none of its parent's.
"""

import importlib

from perflake.assets.read import formats, known_tools
from perflake.validations.releases import judge

for name in ("workloads", "perflake.assets.release.upkeep", "pyarrow.parquet", "pyarrow.dataset"):
    importlib.import_module(name)
formats()
known_tools()
judge.unexpected({"warm_up": ([0], 0, 0)})
