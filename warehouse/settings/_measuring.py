"""The settings of what perflake measures with: runners, providers and endpoints."""

import re
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    model_validator,
)

from perflake.warehouse.settings._values import Cron, LocalPath, Section, Supplied, Variable, Word

_MEASURED_BY_BENCH = {"input_tokens", "output_tokens", "concurrency", "request_rate"}

PROVIDER_VERSION = r"^\w[\w.+-]{0,63}$"
"""It must fit into a target, where a slash and an @ have their own meanings."""

Tokens = Annotated[int, Field(ge=1, le=2**21)]


class Runner(Section):
    kind: Literal["local", "ssh", "slurm"] = "local"
    host: Word | None = None
    """As you would give it to ssh. For Slurm, a login node; without one, Slurm is on this host."""
    ssh_options: tuple[str, ...] = ()
    python: Word | None = None
    """By default perflake's own on this host, and `python3` on another."""
    workdir: Word = "~/.cache/perflake"
    device: Literal["cuda", "cpu"] = "cuda"
    gpus: tuple[int, ...] = ()
    partition: Word | None = None
    gres: Word | None = None
    tasks: int = Field(default=4, ge=1, le=1000)
    slurm_options: tuple[Annotated[str, StringConstraints(pattern="^-")], ...] = ()
    hardware: Word | None = None
    """What it has. Naming it lets the sensor re-measure that hardware's findings."""
    daily_budget_minutes: float = Field(default=30, ge=0)
    schedule: Cron = ""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> "Runner":
        if (self.kind, self.host is None) in (("ssh", True), ("local", False)):
            raise ValueError("an ssh runner needs a host, and a local one has none")
        if self.gpus and self.kind == "slurm":
            raise ValueError("Slurm chooses the GPUs; use gres")
        return self


class ProviderFile(Section):
    file: LocalPath
    version: Annotated[str, StringConstraints(pattern=PROVIDER_VERSION)] | None = None
    """By default, the start of the file's hash."""


def _server_address(url: str) -> str:
    """It is never quoted, since it may hold a key."""
    if not re.fullmatch(r"(?i)https?://[^\s/?#@]+(/[^\s?#@]*)?", url):
        raise ValueError(
            "expected an address such as http://host:8000, without a password or a query"
        )
    return re.sub(r"(/v1(/models|(/chat)?/completions)?)?/*$", "", url)


class Endpoint(Section):
    """An OpenAI-compatible server, and the load that `bench` sends it."""

    url: Annotated[str, AfterValidator(_server_address)]
    model: Word | None = None
    api_key_env: Variable | None = None
    concurrency: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field((1, 4, 16), min_length=1)
    input_tokens: Tokens = 1024
    output_tokens: Tokens = 256
    requests: Annotated[int, Field(ge=1, le=100_000)] | None = None
    repeats: int = Field(default=1, ge=1, le=100)
    timeout_s: float = Field(default=300, gt=0, allow_inf_nan=False)
    supplied: Supplied = Field(default=Supplied(), alias="set")
    override: Supplied = Supplied()
    schedule: Cron = ""

    @model_validator(mode="after")
    def _is_a_load(self) -> "Endpoint":
        if len({*self.concurrency}) < len(self.concurrency):
            raise ValueError("a concurrency is listed twice")
        if self.requests and self.requests < max(self.concurrency):
            raise ValueError("there must be at least as many requests as the highest concurrency")
        stated = self.supplied.values() | self.override.values()
        if measured := sorted(stated.keys() & _MEASURED_BY_BENCH):
            raise ValueError(f"{measured[0]} is measured, and cannot be set")
        return self
