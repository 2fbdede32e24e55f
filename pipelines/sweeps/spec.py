"""What a person asks of a sweep. These fields are the Launchpad's, with its help texts."""

from typing import Literal

import dagster as dg
from pydantic import Field

from perflake.warehouse.catalog.ops import SWEEPABLE
from perflake.warehouse.settings import PROVIDER_VERSION

ALL = "all"
_LEAST_BUDGET_S = 0.01


class Spec(dg.Config):
    op: Literal[(*SWEEPABLE, ALL)] = Field(  # type: ignore[valid-type]
        default="gemm", description="The kind of kernel to measure. all is for the model plan."
    )
    runner: str = Field(default="local", description="A runner from perflake.toml.")
    device: Literal["cuda", "cpu"] = Field(
        default="cpu",
        description="cpu runs anywhere, and is labelled as that CPU. cuda fails without a GPU.",
    )
    plan: Literal[
        "smoke", "grid", "file", "dataset", "sparse", "model", "suspects", "gaps", "doubts"
    ] = Field(
        default="smoke",
        description="smoke: a few small shapes. grid: the op's default grid. file: shapes_file. "
        "dataset: the shapes of `of`. sparse: enough of those, or of a dense grid, to estimate the "
        "rest. model: those that `model` needs and the device lacks. suspects: flagged rows and "
        "their neighbours. "
        "gaps: holes in grids. doubts: both.",
    )
    shapes_file: str | None = Field(
        default=None, description="A table with the op's shape columns, on the warehouse's host."
    )
    of: str | None = Field(
        default=None,
        description="A dataset_id or hardware[/framework[/version]]: whose shapes, suspects or "
        "gaps, or whose tables a model plan adds to. The default is the runner's hardware.",
    )
    budget_s: float | None = Field(
        default=None, gt=0, description="Measure for this many seconds. A rerun does the rest."
    )
    model: str | None = Field(default=None, description="A model of the lake, or a config.json.")
    tp: int = Field(default=1, gt=0, description="For model: the GPUs of one worker.")
    ep: int = Field(default=1, gt=0, description="For model: how many ways they split the experts.")
    attention_dp: bool = Field(
        default=False, description="For model: whether each GPU attends to requests of its own."
    )
    dense: bool = Field(
        default=False, description="For model: twice as many sizes along each axis."
    )
    concurrency: int = Field(default=16, gt=0, description="For model: requests in flight.")
    input_tokens: int = Field(default=1024, gt=0, description="For model: of each prompt.")
    output_tokens: int = Field(default=1024, gt=0, description="For model: of each answer.")
    precision: str = Field(default="bf16", description="For model: of its weights.")
    most_shapes: int | None = Field(
        default=None, gt=0, le=20_000, description="For sparse. Default: a twentieth of the grid."
    )
    target_error_pct: float = Field(
        default=3.0, ge=0, description="For sparse: stop once the median error is this low."
    )
    cold_cache: bool = Field(default=False, description="Flush the cache before each timed call.")
    sample_s: float = Field(default=1.0, gt=0, description="The longest that a shape is sampled.")
    timeout_s: float = Field(default=120.0, gt=0, description="A shape that takes longer has hung.")
    provider: str = Field(
        default="torch",
        description="Whose kernels to run: torch, a provider of perflake.toml, or NAME@HASH of a "
        "file that the command line has named. It is never a path.",
    )
    provider_version: str | None = Field(
        default=None, pattern=PROVIDER_VERSION, description="Of a provider file. Default: its hash."
    )
    fresh: bool = Field(
        default=False, description="Start anew: resume nothing, and leave out nothing."
    )
    automatic: bool = Field(
        default=False,
        description="Set by the sensor: leave out findings that were tried before, and count "
        "against the runner's daily budget.",
    )

    def of_op(self, op: str) -> "Spec":
        return self.model_copy(update={"op": op})

    def after(self, seconds: float) -> "Spec":
        """With what is left of its budget."""
        left = self.budget_s and max(_LEAST_BUDGET_S, self.budget_s - seconds)
        return self.model_copy(update={"budget_s": left})
