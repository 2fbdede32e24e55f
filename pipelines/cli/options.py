"""Options that several commands take."""

from typing import Annotated

import typer

from perflake.pipelines.cli.output import Format
from perflake.warehouse.errors import UsageError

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
PrecisionOption = Annotated[
    str, typer.Option(help="Of the weights: bf16, fp16, fp8, fp8_block, nvfp4 or mxfp4.")
]


def pairs(words: list[str] | None) -> dict[str, str]:
    for word in words or ():
        if "=" not in word:
            raise UsageError(f"Expected KEY=VALUE, but got {word!r}.")
    return dict(word.partition("=")[::2] for word in words or ())
