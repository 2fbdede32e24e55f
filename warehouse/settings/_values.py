"""The kinds of value that several sections take."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from croniter import croniter
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
)

from perflake.warehouse.errors import UsageError
from perflake.warehouse.settings._toml import problems


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).resolve()


def _cron(schedule: str) -> str:
    if schedule and not (len(schedule.split()) in (1, 5) and croniter.is_valid(schedule)):
        raise ValueError("expected five cron fields, such as '0 6 * * *', or '' for none")
    return schedule


def _variable(name: str) -> str:
    if not name.isidentifier():  # errors quote the name, so it must not be the secret
        raise ValueError("expected the name of an environment variable, and not its value")
    return name


Cron = Annotated[str, AfterValidator(_cron)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]*$")]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Count = Annotated[int, Field(ge=1, le=2**40)]
Url = Annotated[str, StringConstraints(pattern=r"(?i)^https?://\S+$")]
LocalPath = Annotated[Path, AfterValidator(beside_the_file)]
Variable = Annotated[str, AfterValidator(_variable)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Supplied(Section):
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
