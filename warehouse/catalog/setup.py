"""A serving run's set-up: what was served, on what, and under which load.

Each field is declared here once. The columns of serving.runs follow from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any

from perflake.warehouse.catalog.relation import (
    FRAMEWORK,
    FRAMEWORK_VERSION,
    HARDWARE,
    Column,
    SqlType,
)

INFERRED = "inferred from"
"""How `setup_from` begins for a field that only a path, or a file near the run's, suggests."""


def _field(type: SqlType, description: str, **rules: Any) -> Any:
    return field(default=None, metadata={"column": Column("", type, description, **rules)})


def _text(description: str, *choices: str) -> Any:
    return _field("VARCHAR", description, choices=choices)


def _count(description: str, minimum: int) -> Any:
    return _field("BIGINT", description, minimum=minimum)


class OtherSettings(dict[str, str]):
    """The settings that have no field of their own, as text and sorted by name."""

    def __init__(self, stated: Mapping[str, object]) -> None:
        super().__init__(
            (name, str(value).lower() if isinstance(value, bool) else str(value))
            for name, value in sorted(stated.items())
            if value is not None
        )

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


@dataclass(frozen=True, kw_only=True)
class Setup:
    """A field that nobody states is None."""

    model: str | None = _text("The model as the source names it.")
    checkpoint: str | None = _text("The weights that ran, without their publisher or folder.")
    hardware: str | None = _text(HARDWARE.description)
    gpu_count: int | None = _count("Devices that served it.", 1)
    framework: str | None = _text(FRAMEWORK.description)
    framework_version: str | None = _text(FRAMEWORK_VERSION.description)
    precision: str | None = _text("Canonical number format of the weights.")
    kv_precision: str | None = _text("Canonical number format of the KV cache.")
    speculation: str | None = _text("The speculative decoding in use; NULL when none is stated.")
    tensor_parallel: int | None = _count("Devices that each layer is split over.", 1)
    expert_parallel: int | None = _count("Devices that the experts are spread over.", 1)
    pipeline_parallel: int | None = _count("Stages that the layers are divided into.", 1)
    data_parallel: int | None = _count("Copies of the model, each on devices of its own.", 1)
    attention_dp: bool | None = _field(
        "BOOLEAN", "Whether attention is split by request over a worker's devices, not by head."
    )
    disaggregated: bool | None = _field(
        "BOOLEAN", "Whether prefill and decode ran on separate devices."
    )
    prefill_gpus: int | None = _count("Devices of all prefill workers, if disaggregated.", 1)
    decode_gpus: int | None = _count("Devices of all decode workers, if disaggregated.", 1)
    input_tokens: int | None = _count("Prompt tokens per request, on average.", 0)
    output_tokens: int | None = _count("Generated tokens per request, on average.", 0)
    context_tokens: int | None = _count("A context length not said to be the prompt's.", 0)
    concurrency: int | None = _count("Requests in flight, at most.", 1)
    request_rate: float | None = _field(
        "DOUBLE", "The rate at which requests were sent, if limited.", unit="req/s", minimum=0
    )
    requests: int | None = _count("Requests that completed.", 0)
    failed_requests: int | None = _count("Requests that were sent and did not complete.", 0)
    scenario: str | None = _text(
        "A named workload that token counts do not describe, such as MLPerf's."
    )
    warmth: str | None = _text("Whether the server was warmed up.", "first_run", "warm")
    prompt_cache: str | None = _text("Whether the prompt was seen before.", "fresh", "cached")
    deployment: str | None = _text("Whose hardware served it.", "local", "hosted")
    power_scope: str | None = _text(
        "Whose power and energy it reports: all of its GPUs', or the whole system's.",
        "gpus",
        "system",
    )
    variant: str | None = _text("What sets this run apart from others of the same set-up.")
    settings: Mapping[str, object] | None = _field(
        "MAP(VARCHAR, VARCHAR)", "What else was stated of the set-up, such as flash attention."
    )
    caveats: tuple[str, ...] | None = _field(
        "VARCHAR[]", "Limits that the source puts on its figures."
    )
    measured_on: date | None = _field("DATE", "The date that the source gives.")  # noqa: RUF009

    unknown: frozenset[str] = frozenset()
    """Fields that a source speaks of without settling them, as "H100 vs H200" or a dash does.

    What is stated further away from the run does not fill them in.
    """
    # It is no cached property, as threads queue for the lock that Python 3.11 gives those.
    stated: Mapping[str, object] = field(init=False, compare=False, repr=False)
    """The fields that have a value."""

    def __post_init__(self) -> None:
        own = vars(self)
        if self.settings is not None and not isinstance(self.settings, OtherSettings):
            own["settings"] = OtherSettings(self.settings) or None
        own["stated"] = {name: own[name] for name in SETUP_COLUMNS if own.get(name) is not None}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Setup":
        """Take the set-up's fields from a row or from JSON. One that is None is `unknown`."""
        own = {name: value for name, value in values.items() if name in SETUP_COLUMNS}
        # Each row makes dozens of these, and `__init__` would set every field that they lack.
        setup = object.__new__(cls)
        vars(setup).update(own, unknown=frozenset(name for name in own if own[name] is None))
        setup.__post_init__()
        return setup

    @property
    def spoken_of(self) -> dict[str, object]:
        """The fields that have a value, and None for each that is `unknown`."""
        return {**dict.fromkeys(self.unknown), **self.stated}

    def only(self, *names: str) -> "Setup":
        return Setup.of({k: value for k, value in self.spoken_of.items() if k in names})

    def without(self, *names: str) -> "Setup":
        if self.unknown.isdisjoint(names) and self.stated.keys().isdisjoint(names):
            return self
        return Setup.of({k: value for k, value in self.spoken_of.items() if k not in names})

    def __or__(self, nearer: "Setup") -> "Setup":
        """Both together. Where both speak of a field, the one nearer to the run wins."""
        if not (nearer.stated or nearer.unknown):
            return self
        if not (self.stated or self.unknown):
            return nearer
        both = self.spoken_of | nearer.spoken_of
        if self.settings and nearer.settings:
            both["settings"] = {**self.settings, **nearer.settings}
        return Setup.of(both)


SETUP_COLUMNS: dict[str, Column] = {
    one.name: replace(one.metadata["column"], name=one.name)
    for one in fields(Setup)
    if one.metadata
}
COUNTS = frozenset(name for name, column in SETUP_COLUMNS.items() if column.type == "BIGINT")
LAYOUT = frozenset(name for name in SETUP_COLUMNS if name.endswith("_parallel"))
"""The parallel sizes. They describe one layout together, and are never taken from two."""
