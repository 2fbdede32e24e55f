"""What a person asks of a sweep. These fields are the Launchpad's, with its help texts."""

from typing import Literal

import dagster as dg
from pydantic import Field

from perflake.pipelines.collector.job import Method


class Spec(dg.Config):
    op: Literal["gemm", "context_attention", "generation_attention"] = Field(
        default="gemm", description="The kind of kernel to measure."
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
        description="smoke: six small shapes. grid: the op's default grid. file: shapes_file. "
        "dataset: the shapes of `of`. sparse: enough of those, or of a dense grid, to estimate the "
        "rest. model: those that `model` needs. suspects: flagged rows and their neighbours. "
        "gaps: holes in grids. doubts: both.",
    )
    shapes_file: str | None = Field(
        default=None, description="A table with the op's shape columns, on the warehouse's host."
    )
    of: str | None = Field(
        default=None,
        description="A dataset_id or hardware[/framework[/version]]: whose shapes, suspects or "
        "gaps. For the last two the default is the runner's hardware.",
    )
    budget_s: float | None = Field(
        default=None, gt=0, description="Measure for this many seconds. A rerun does the rest."
    )
    model: str | None = Field(default=None, description="A model of the lake, or a config.json.")
    tp: int = Field(default=1, gt=0, description="For model: tensor parallelism.")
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
    provider: str = Field(default="torch", pattern=r"^\w+$", description="Whose kernels to run.")
    fresh: bool = Field(default=False, description="Start anew, and do not resume a partial sweep.")
    automatic: bool = Field(
        default=False,
        description="Set by the sensor: leave out findings that were tried before, and count "
        "against the runner's daily budget.",
    )

    def method(self) -> Method:
        return Method(
            self.op,
            self.device,
            self.provider,
            self.cold_cache,
            sample_s=self.sample_s,
            timeout_s=self.timeout_s,
        )
