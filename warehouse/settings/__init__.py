"""The model of perflake.toml, and where the file is found. Everything in it is optional."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, field_validator, model_validator

from perflake.warehouse import built_in_sources
from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.names import Catalog, Kind
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.settings._measuring import PROVIDER_VERSION, Endpoint, ProviderFile, Runner
from perflake.warehouse.settings._sources import (
    BundledSource,
    EndpointsSource,
    FolderSource,
    GitSource,
    HttpSource,
    InboxSource,
    PackageSource,
    PublicSource,
    Source,
    SourceSettings,
    SweepsSource,
    WebSource,
)
from perflake.warehouse.settings._toml import parse, problems
from perflake.warehouse.settings._values import Count, Cron, Name, Section, Supplied, Variable, Word
from perflake.warehouse.storage.lake import Lake

__all__ = [
    "FILE_NAME",
    "PROVIDER_VERSION",
    "BundledSource",
    "Count",
    "Endpoint",
    "EndpointsSource",
    "FolderSource",
    "GitSource",
    "HttpSource",
    "InboxSource",
    "Notify",
    "PackageSource",
    "PublicSource",
    "Retention",
    "Runner",
    "Settings",
    "Source",
    "SourceSettings",
    "Supplied",
    "SweepsSource",
    "WebSource",
    "find",
    "load",
    "parse",
    "problems",
]

FILE_NAME = "perflake.toml"


class Notify(Section):
    webhook: str | None = None
    webhook_env: str | None = None
    """The environment variable that holds the address, for addresses that are secrets."""


class Dagster(Section):
    postgres_url_env: Variable | None = None
    """The environment variable that holds the address of a database for the run history."""


class Retention(Section):
    keep_days: float = Field(default=90, ge=0)
    grace_hours: float = Field(default=24, ge=0)
    schedule: Cron = "0 3 * * 0"


def _require_distinct(names: Collection[str], of: str) -> None:
    if len({name.replace("-", "_") for name in names}) < len(names):
        raise ValueError(f"two {of}' names differ only in - and _, which Dagster cannot tell apart")


class Settings(Section):
    sources: dict[Name, Source] = Field(default_factory=dict)
    hardware: dict[Name, Device] = Field(default_factory=dict)
    aliases: dict[Kind, dict[Word, Word]] = Field(default_factory=dict)
    runners: dict[Name, Runner] = Field(default_factory=dict, validate_default=True)
    providers: dict[Name, ProviderFile] = Field(default_factory=dict)
    endpoints: dict[Name, Endpoint] = Field(default_factory=dict)
    prices: dict[Word, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )
    """USD per device and hour."""
    notify: Notify = Notify()
    dagster: Dagster = Dagster()
    retention: Retention = Retention()

    @model_validator(mode="before")
    @classmethod
    def _with_built_in_sources(cls, values: dict[str, Any]) -> dict[str, Any]:
        sources = values.get("sources", {})
        if not isinstance(sources, dict):
            return values
        merged = built_in_sources.beneath(sources)
        _require_distinct(merged, "sources")
        return values | {"sources": merged}

    @field_validator("runners")
    @classmethod
    def _with_local(cls, runners: dict[str, Runner]) -> dict[str, Runner]:
        return {"local": Runner()} | runners

    @field_validator("endpoints")
    @classmethod
    def _are_distinct(cls, endpoints: dict[str, Endpoint]) -> dict[str, Endpoint]:
        _require_distinct(endpoints, "endpoints")
        return endpoints

    def runner(self, name: str) -> Runner:
        if name not in self.runners:
            raise UsageError(f"There is no runner {name!r}. These are: {', '.join(self.runners)}.")
        return self.runners[name]

    def endpoint(self, word: str, changes: dict[str, Any]) -> Endpoint:
        """One by its name or its address, with some of its settings changed for one run."""
        if word not in self.endpoints and re.fullmatch(r"[\w-]+", word):
            known = ", ".join(self.endpoints) or "none"
            raise UsageError(
                f"Give an address such as http://host:8000, or an endpoint of {FILE_NAME}: {known}."
            )
        own: dict[str, Any] = {"url": word}
        own |= self.endpoints[word].model_dump() if word in self.endpoints else {}
        merged = own | changes
        for name, flag in (("supplied", "--set"), ("override", "--override")):
            merged[name] = own.get(name, {}) | Supplied.of(changes.get(name, {}), flag).values()
        merged["set"] = merged.pop("supplied")
        try:
            return Endpoint.model_validate(merged)
        except ValidationError as error:
            raise UsageError(f"{problems(error).removeprefix(': ')}.") from None

    @property
    def public(self) -> list[str]:
        """The sources that the word `public` stands for."""
        # These two are one corpus, and each would undo the other.
        corpus = "aiconfigurator" if self.sources["aiconfigurator"].enabled else "aisimulate"
        kinds = {"inferencex": ("public", "http"), corpus: ("package",)}
        return [
            name
            for name, source in self.sources.items()
            if source.kind in kinds.get(name, ("public",))
        ]

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog.build(self.hardware, self.aliases, self.prices)


def find(lake: Lake) -> Path | None:
    """`$PERFLAKE_CONFIG`, else perflake.toml in the working folder, else the one in the lake."""
    if named := os.environ.get("PERFLAKE_CONFIG"):
        return Path(named).expanduser().resolve()
    here = Path(FILE_NAME).resolve()
    return here if here.is_file() else lake.fetch(FILE_NAME)


def load(lake: Lake) -> Settings:
    if (path := find(lake)) is None:
        return Settings()
    try:
        return parse(Settings, path.read_bytes(), str(path), path.parent)
    except OSError as error:
        raise PerflakeError(f"{path}: {error}") from None
