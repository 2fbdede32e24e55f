"""Options that several commands take."""

import math
import os
from typing import TYPE_CHECKING, Annotated

import typer

from perflake.pipelines.cli.output import Format
from perflake.warehouse.errors import UsageError

if TYPE_CHECKING:
    from perflake.warehouse.snapshot import Snapshot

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
TpOption = Annotated[int, typer.Option(min=1, max=1024, help="GPUs that split each layer.")]
ConcurrencyOption = Annotated[int, typer.Option(min=1, max=2**20, help="Requests in flight.")]
InputTokensOption = Annotated[int, typer.Option(min=1, max=2**24, help="Of each prompt.")]
OutputTokensOption = Annotated[int, typer.Option(min=1, max=2**24, help="Of each answer.")]
PRECISIONS = "bf16, fp16, fp8, fp8_block, fp4, nvfp4, mxfp4, int8 or int4"
PrecisionOption = Annotated[str, typer.Option(help=f"Of the weights: {PRECISIONS}.")]
ModelArgument = Annotated[
    str, typer.Argument(help="A model of the lake, or the path of a config.json.")
]
DraftTokensOption = Annotated[
    int, typer.Option(min=0, max=64, help="Tokens that speculation drafts in each step.")
]
AcceptedTokensOption = Annotated[
    float | None, typer.Option(min=0, help="How many of those pass, on average.")
]
MaxTtftOption = Annotated[float | None, typer.Option(min=0, help="The longest TTFT.")]
MinSpeedOption = Annotated[float | None, typer.Option(min=0, help="Per user, in tok/s.")]
PriceOption = Annotated[
    list[str] | None,
    typer.Option(metavar="HARDWARE=USD", help="Per GPU and hour, over all other prices."),
]


def pairs(words: list[str] | None) -> dict[str, str]:
    for word in words or ():
        if "=" not in word:
            raise UsageError(f"Expected KEY=VALUE, but got {word!r}.")
    return dict(word.partition("=")[::2] for word in words or ())


def own_prices(snapshot: "Snapshot", typed: list[str] | None, at: str | None) -> dict[str, float]:
    from perflake.warehouse.analysis import prices

    given = {name: _usd(text) for name, text in pairs(typed).items()}
    return prices.own_prices(snapshot, given, is_pinned=bool(at))


def _usd(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"Expected a price above 0, but got {text!r}.")


def use_one_blas_thread() -> None:
    """Call it before NumPy is imported. On small matrices, its other threads would only spin."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
