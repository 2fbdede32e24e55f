"""Options that several commands take."""

import os
from typing import Annotated, Any

import typer

from perflake.pipelines.api.arguments import RANGES
from perflake.pipelines.cli.output import Format


def ranged(name: str, help: str) -> Any:
    """An option that takes the numbers which the Python argument of this name does."""
    least, most = RANGES[name]
    return typer.Option(min=least, max=most, help=help)


LakeOption = Annotated[
    str | None,
    typer.Option(
        "--lake",
        metavar="LAKE",
        help="The lake's folder, or s3://bucket/prefix. Default: $PERFLAKE_LAKE, or ./lake.",
    ),
]
AtOption = Annotated[
    str | None,
    typer.Option(
        "--at", metavar="RELEASE", help="A release's number, tag or date. Default: the newest."
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the data.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Context for files that leave it out, such as hardware=h100_sxm.",
    ),
]
TpOption = Annotated[int, ranged("tp", "GPUs that split each layer.")]
ConcurrencyOption = Annotated[int, ranged("concurrency", "Requests in flight.")]
InputTokensOption = Annotated[int, ranged("input_tokens", "Of each prompt.")]
OutputTokensOption = Annotated[int, ranged("output_tokens", "Of each answer.")]
PRECISIONS = "bf16, fp16, fp8, fp8_block, fp4, nvfp4, mxfp4, int8 or int4"
PrecisionOption = Annotated[str, typer.Option(help=f"Of the weights: {PRECISIONS}.")]
ModelArgument = Annotated[
    str, typer.Argument(help="A model of the lake, or the path of a config.json.")
]
DraftTokensOption = Annotated[
    int, ranged("draft_tokens", "Tokens that speculation drafts in each step.")
]
AcceptedTokensOption = Annotated[
    float | None, ranged("accepted_tokens", "How many of those pass, on average.")
]
MaxTtftOption = Annotated[float | None, ranged("max_ttft_ms", "The longest TTFT.")]
MinSpeedOption = Annotated[float | None, ranged("min_speed", "Per user, in tok/s.")]
PriceOption = Annotated[
    list[str] | None,
    typer.Option(metavar="HARDWARE=USD", help="Per GPU and hour, over all other prices."),
]


def use_one_blas_thread() -> None:
    """Call it before NumPy is imported. On small matrices, its other threads would only spin."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
