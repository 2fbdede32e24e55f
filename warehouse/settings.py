"""The model of perflake.toml. Everything in it is optional."""

import os
import re
import tomllib
from collections.abc import Collection
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from croniter import croniter
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from perflake.warehouse import built_in_sources
from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.names import Catalog, Kind
from perflake.warehouse.catalog.publishers import ON_THE_WEB
from perflake.warehouse.errors import BadFile, PerflakeError, UsageError
from perflake.warehouse.storage.content import decode
from perflake.warehouse.storage.lake import Lake

FILE_NAME = "perflake.toml"

_MISSED_TICKS = 2
_SLACK = timedelta(hours=1)
_MEASURED_BY_BENCH = {"input_tokens", "output_tokens", "concurrency", "request_rate"}

Model = TypeVar("Model", bound=BaseModel)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).resolve()


def _remote_or_local(url: str, info: ValidationInfo) -> str:
    return url if ":" in url else str(_beside_the_file(Path(url), info))


def _cron(schedule: str) -> str:
    if schedule and not (len(schedule.split()) in (1, 5) and croniter.is_valid(schedule)):
        raise ValueError("expected five cron fields, such as '0 6 * * *', or '' for none")
    return schedule


def _publisher(name: str) -> str:
    if name not in ON_THE_WEB:
        raise ValueError(f"expected one of {', '.join(ON_THE_WEB)}")
    return name


Cron = Annotated[str, AfterValidator(_cron)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]*$")]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Count = Annotated[int, Field(ge=1, le=2**40)]
Url = Annotated[str, StringConstraints(pattern=r"(?i)^https?://\S+$")]
LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Supplied(_Section):
    """What a user says of a file's set-up, to fill its gaps or to override it."""

    hardware: Word | None = None
    framework: Word | None = None
    framework_version: Word | None = None
    timing_method: Word | None = None
    model: Word | None = None
    precision: Word | None = None
    kv_precision: Word | None = None
    speculation: Word | None = None
    scenario: Word | None = None
    variant: Word | None = None
    gpu_count: Count | None = None
    tensor_parallel: Count | None = None
    expert_parallel: Count | None = None
    pipeline_parallel: Count | None = None
    data_parallel: Count | None = None
    attention_dp: bool | None = None
    disaggregated: bool | None = None
    prefill_gpus: Count | None = None
    decode_gpus: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    context_tokens: Count | None = None
    concurrency: Count | None = None
    request_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    power_scope: Literal["gpus", "system"] | None = None
    measured_on: date | None = None

    @classmethod
    def of(cls, values: dict[str, str], flag: str = "--set") -> "Supplied":
        """From what a person typed after a flag, or into the Launchpad."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            keys = ", ".join(cls.model_fields)
            raise UsageError(f"{flag} {problems(error)}. It takes KEY=VALUE for {keys}.") from None

    def values(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def _path_pattern(pattern: str) -> str:
    keys = re.findall(r"\{([^{}]*)\}", pattern)
    if not keys or len({*keys}) < len(keys) or not {*keys} <= Supplied.model_fields.keys():
        raise ValueError(f"expected {{KEY}}, once each, for {', '.join(Supplied.model_fields)}")
    return pattern


class SourceSettings(_Section):
    schedule: Cron = "0 6 * * *"
    """Cron, in UTC. An empty string means none."""
    enabled: bool = True
    """Whether "Materialize all" fetches it, and its schedule is on when Dagster first sees it."""
    retries: int = Field(default=3, ge=0, le=20)
    retry_wait_s: float = Field(default=1.0, ge=0)
    fresh_within_hours: float | None = Field(default=None, gt=0)
    mode: Literal["snapshot", "append"] = "snapshot"
    licence: str | None = None
    credit: str | None = None
    supplied: Supplied = Field(default=Supplied(), alias="set")
    override: Supplied = Supplied()
    map: dict[Word, Word] = Field(default_factory=dict)
    """For a column's heading, the field that it holds."""
    path_patterns: tuple[Annotated[str, AfterValidator(_path_pattern)], ...] = ()
    """Such as `{hardware}/{framework}/**`. The first that fits a file's name supplies context."""

    @property
    def fresh_within(self) -> timedelta | None:
        """It is stale once two ticks have passed without a fetch, and an hour for the run."""
        if self.fresh_within_hours:
            return max(timedelta(hours=self.fresh_within_hours), timedelta(minutes=1))
        if not self.schedule:
            return None
        # The longest gap within a week and a bit, or else between the first few ticks.
        start = datetime(2024, 1, 1)
        ticks, longest = croniter(self.schedule, start).all_next(datetime), timedelta()
        for count, (tick, later) in enumerate(pairwise(ticks)):
            longest = max(longest, later - tick)
            if count > 2 and later - start > timedelta(days=8):
                break
        return _MISSED_TICKS * longest + _SLACK


class BundledSource(SourceSettings):
    kind: Literal["bundled"] = "bundled"
    schedule: Cron = ""


class SweepsSource(SourceSettings):
    kind: Literal["sweeps"] = "sweeps"
    schedule: Cron = ""
    mode: Literal["append"] = "append"


class EndpointsSource(SourceSettings):
    kind: Literal["endpoints"] = "endpoints"
    schedule: Cron = ""
    mode: Literal["append"] = "append"


class InboxSource(SourceSettings):
    kind: Literal["inbox"] = "inbox"
    schedule: Cron = ""
    settle_s: float = Field(default=5.0, ge=0)


class FolderSource(SourceSettings):
    """A folder, or one file or archive."""

    kind: Literal["folder", "archive"] = "folder"
    path: LocalPath
    globs: tuple[str, ...] = ()
    settle_s: float = Field(default=2.0, ge=0)


class WebSource(SourceSettings):
    url: Url
    globs: tuple[str, ...] = ()
    token_env: str | None = None
    timeout_s: float = Field(default=60.0, gt=0)
    max_mb: float = Field(default=1024, gt=0)


class HttpSource(WebSource):
    kind: Literal["http"] = "http"


class PublicSource(WebSource):
    """The files of one of the publishers that perflake knows."""

    kind: Literal["public"] = "public"
    publisher: Annotated[str, AfterValidator(_publisher)]
    only: tuple[Word, ...] = ()
    """The models, rounds, tasks or clouds to fetch, in place of all."""
    pause_s: float = Field(default=0.25, ge=0)


class GitSource(SourceSettings):
    kind: Literal["git"] = "git"
    url: Annotated[Word, AfterValidator(_remote_or_local)]
    ref: Word = "HEAD"
    globs: tuple[str, ...] = ()
    timeout_s: float = Field(default=600.0, gt=0)


class PackageSource(SourceSettings):
    kind: Literal["package"] = "package"
    requirement: Word
    url: Url | None = None
    """A package index, in place of the one that pip is set to use."""
    timeout_s: float = Field(default=900.0, gt=0)


Source = Annotated[
    BundledSource
    | SweepsSource
    | EndpointsSource
    | InboxSource
    | FolderSource
    | HttpSource
    | PublicSource
    | GitSource
    | PackageSource,
    Field(discriminator="kind"),
]


class Runner(_Section):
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


def _server_address(url: str) -> str:
    """It is never quoted, since it may hold a key."""
    if not re.fullmatch(r"(?i)https?://[^\s/?#@]+(/[^\s?#@]*)?", url):
        raise ValueError(
            "expected an address such as http://host:8000, without a password or a query"
        )
    return re.sub(r"(/v1(/models|(/chat)?/completions)?)?/*$", "", url)


def _variable(name: str) -> str:
    if not name.isidentifier():  # errors quote the name, so it must not be the secret
        raise ValueError("expected the name of an environment variable, and not its value")
    return name


Variable = Annotated[str, AfterValidator(_variable)]
Tokens = Annotated[int, Field(ge=1, le=2**21)]


class Endpoint(_Section):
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


class Notify(_Section):
    webhook: str | None = None
    webhook_env: str | None = None
    """The environment variable that holds the address, for addresses that are secrets."""


class Dagster(_Section):
    postgres_url_env: Variable | None = None
    """The environment variable that holds the address of a database for the run history."""


class Retention(_Section):
    keep_days: float = Field(default=90, ge=0)
    grace_hours: float = Field(default=24, ge=0)
    schedule: Cron = "0 3 * * 0"


def _require_distinct(names: Collection[str], of: str) -> None:
    if len({name.replace("-", "_") for name in names}) < len(names):
        raise ValueError(f"two {of}' names differ only in - and _, which Dagster cannot tell apart")


class Settings(_Section):
    sources: dict[Name, Source] = Field(default_factory=dict)
    hardware: dict[Name, Device] = Field(default_factory=dict)
    aliases: dict[Kind, dict[Word, Word]] = Field(default_factory=dict)
    runners: dict[Name, Runner] = Field(default_factory=dict, validate_default=True)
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


def problems(error: ValidationError) -> str:
    words = {"extra_forbidden": "is not a known key", "missing": "is missing"}
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {words.get(problem['type'], problem['msg'])}"
        for problem in error.errors()
    )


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


def parse(model: type[Model], toml: bytes, name: str, folder: Path = Path()) -> Model:
    try:
        text = decode(toml)
        return model.model_validate(tomllib.loads(text), context={"folder": folder})
    except (BadFile, tomllib.TOMLDecodeError) as error:
        raise PerflakeError(f"{name}: {error}") from None
    except ValidationError as error:
        line = _line_of(text, error.errors()[0]["loc"])
        raise PerflakeError(f"{name}, line {line}: {problems(error)}") from None


def _line_of(text: str, keys: tuple[str | int, ...]) -> int:
    """Follow a path of keys down the file as far as it goes. tomllib keeps no positions."""
    position = 0
    for key in keys:
        pattern = re.compile(rf"""(?<![\w-]){re.escape(str(key))}["']?\s*[=.\]]""")
        if found := pattern.search(text, position):
            position = found.start()
    return text.count("\n", 0, position) + 1
