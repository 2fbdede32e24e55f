"""Devices and their peak rates. The built-in ones are in hardware.toml."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Rate = Annotated[float | None, Field(gt=0, allow_inf_nan=False)]


class Device(BaseModel):
    """One device. A figure that no source gives is None, and no check relies on it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    label: str | None = None
    aliases: tuple[str, ...] = ()
    bf16_tflops: Rate = None
    fp8_tflops: Rate = None
    fp4_tflops: Rate = None
    int8_tflops: Rate = None
    memory_gb: Rate = None
    bandwidth_gb_s: Rate = None
    cache_mb: Rate = None
    link_gb_s: Rate = None
    tdp_w: Rate = None
    compute_headroom: float = Field(default=1.0, ge=1)
    bandwidth_headroom: float = Field(default=1.0, ge=1)
    source: str = "perflake.toml"
    notes: str | None = None


@cache
def built_in_devices() -> dict[str, Device]:
    declared = tomllib.loads(files(__package__).joinpath("hardware.toml").read_text("utf-8"))
    return {name: Device(**figures) for name, figures in declared.items()}
