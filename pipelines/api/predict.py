"""`perflake.predict`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perflake.pipelines.api import setups_file
from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import At, PathLike, Say, quiet
from perflake.pipelines.api.frames import as_frame
from perflake.pipelines.api.function import returns_rows
from perflake.warehouse.models.serving.predictor import Predictor
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Prediction(Answer):
    """An estimate or a reason for each set-up."""

    unused_columns: list[str]
    """A sentence for each that looks like a set-up's, but is only passed through."""


@returns_rows
def predict(
    setups: Any,
    *,
    kernels_only: bool = False,
    at: At = None,
    lake: PathLike | None = None,
    progress: Say = quiet,
) -> Prediction:
    """Estimate the mean TTFT and TPOT of set-ups, with 90% intervals.

    The frame has a row for each set-up, in order. One that gets no estimate has nulls and a
    `reason`, and there is a warning.

    Args:
        setups: The path of a set-ups file, a Polars, pandas or Arrow frame, or a list of dicts. It
            has the columns model, hardware, framework, precision, gpus, concurrency, input_tokens
            and output_tokens. It may have framework_version, kv_precision, ep, attention_dp, pp,
            draft_tokens, accepted_tokens and workers; and prefill_gpus, prefill_ep,
            prefill_attention_dp and prefill_workers. Others are passed through.
        kernels_only: Do not correct the estimates by measured runs.
        at: A release's number, tag or date. By default, the newest.
        lake: A folder or `s3://bucket/prefix`. By default `$PERFLAKE_LAKE`, then `./lake`.
        progress: A function, such as `print`, to tell of work that takes a while.
    """
    if isinstance(setups, str | os.PathLike):
        asked = setups_file.read(Path(setups).expanduser())
    else:
        asked = setups_file.of_frame(as_frame("setups", setups))
    snapshot = Snapshot.open(lake, at)
    rows = asked.drop("reason").hstack(Predictor(snapshot, kernels_only, progress).predict(asked))
    reasons, unused = rows["reason"].drop_nulls(), list(setups_file.unused(asked))
    headline = (
        f"Estimated {counted(rows.height - len(reasons), 'set-up')} from release "
        f"{snapshot.release.number}{f', and refused {len(reasons):,}' if len(reasons) else ''}."
    )
    refusals = [f"{headline} The first `reason`: {first}" for first in reasons.head(1)]
    return Prediction(
        rows=rows, headline=headline, warnings=[*refusals, *unused], unused_columns=unused
    )
