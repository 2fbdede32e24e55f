"""perflake: a versioned lakehouse of LLM inference performance.

`ingest`, `best`, `compare`, `estimate`, `explain`, `predict`, `plan` and `trend` do what the
commands of those names do, and `open` gives a connection for SQL.
"""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING

from perflake.warehouse.errors import (
    NothingToCompare,
    PerflakeError,
    PerflakeWarning,
    Regression,
    UsageError,
)

if TYPE_CHECKING:
    from datetime import date

    from duckdb import DuckDBPyConnection

    from perflake.pipelines.api.answer import Answer
    from perflake.pipelines.api.best import best
    from perflake.pipelines.api.compare import compare
    from perflake.pipelines.api.estimate import estimate
    from perflake.pipelines.api.explain import Explanation, explain
    from perflake.pipelines.api.ingest import ingest
    from perflake.pipelines.api.ingestion import IngestFailed, Ingestion
    from perflake.pipelines.api.plan import plan
    from perflake.pipelines.api.predict import predict
    from perflake.pipelines.api.trend import trend

__version__ = "0.5.0"
__all__ = [
    "Answer",
    "Explanation",
    "IngestFailed",
    "Ingestion",
    "NothingToCompare",
    "PerflakeError",
    "PerflakeWarning",
    "Regression",
    "UsageError",
    "__version__",
    "best",
    "compare",
    "estimate",
    "explain",
    "ingest",
    "open",
    "plan",
    "predict",
    "trend",
]

# Each name's module in pipelines/api. They need Polars, which `perflake sql` should not wait for.
_IMPORTED_ON_USE = {
    "Answer": "answer",
    "Explanation": "explain",
    "IngestFailed": "ingestion",
    "Ingestion": "ingestion",
    "best": "best",
    "compare": "compare",
    "estimate": "estimate",
    "explain": "explain",
    "ingest": "ingest",
    "plan": "plan",
    "predict": "predict",
    "trend": "trend",
}

# Both libraries report usage unless told otherwise, and read these when they are imported.
os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


def open(
    lake: str | os.PathLike[str] | None = None, at: int | str | date | None = None
) -> DuckDBPyConnection:
    """Open a read-only DuckDB connection to a lake.

    `lake` is a folder or `s3://bucket/prefix`, and defaults to `$PERFLAKE_LAKE`, then `./lake`.
    `at` is a release number, a tag or a date, and defaults to the newest release. The connection
    stays on its release until it is closed.
    """
    from perflake.warehouse.releases.connect import connect
    from perflake.warehouse.storage.lake import Lake

    return connect(Lake.open(lake), at)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name not in _IMPORTED_ON_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"perflake.pipelines.api.{_IMPORTED_ON_USE[name]}"), name)
