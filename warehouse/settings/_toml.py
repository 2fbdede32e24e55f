"""Reading a TOML file into a model, with errors that name the line."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import (
    BaseModel,
    ValidationError,
)

from perflake.warehouse.errors import BadFile, PerflakeError
from perflake.warehouse.storage.content import decode

Model = TypeVar("Model", bound=BaseModel)


def problems(error: ValidationError) -> str:
    words = {"extra_forbidden": "is not a known key", "missing": "is missing"}
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {words.get(problem['type'], problem['msg'])}"
        for problem in error.errors()
    )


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
