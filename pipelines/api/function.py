"""What makes a public function of one that finds an `Answer`.

Its arguments are checked against their annotations and `RANGES` first. Then the answer's warnings
are issued and its error is raised. As `function.answer`, it hands the answer over as it is.
"""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, cast

import numpy as np
import polars as pl
from pydantic import ConfigDict, TypeAdapter, ValidationError

from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import RANGES, check_range
from perflake.warehouse.errors import PerflakeError, PerflakeWarning, UsageError

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found", bound=Answer, covariant=True)
Result = TypeVar("Result", covariant=True)

_STRICT = ConfigDict(strict=True, arbitrary_types_allowed=True)


class Function(Protocol[Arguments, Found, Result]):
    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result: ...

    def answer(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Found:
        """The whole answer, which holds its warnings and its error."""


def returns_rows(find: Callable[Arguments, Found]) -> Function[Arguments, Found, pl.DataFrame]:
    function = _public(find, lambda found: found.rows)
    function.__signature__ = inspect.signature(find).replace(return_annotation=pl.DataFrame)
    return cast("Function[Arguments, Found, pl.DataFrame]", function)


def returns_answer(find: Callable[Arguments, Found]) -> Function[Arguments, Found, Found]:
    return cast("Function[Arguments, Found, Found]", _public(find, lambda found: found))


def _public(find: Callable[..., Answer], result: Callable[[Answer], object]) -> Any:
    signature = inspect.signature(find)

    @functools.wraps(find)
    def answer(*args: Any, **kwargs: Any) -> Answer:
        given = signature.bind(*args, **kwargs)
        for name, value in given.arguments.items():
            given.arguments[name] = _checked(signature.parameters[name], value)
        try:
            return find(*given.args, **given.kwargs)
        except PerflakeError:
            raise
        except OSError as error:
            raise PerflakeError(str(error)) from error

    @functools.wraps(find)
    def function(*args: Any, **kwargs: Any) -> object:
        found = answer(*args, **kwargs)
        for warning in found.warnings:
            warnings.warn(warning, PerflakeWarning, stacklevel=2)
        found.check()
        return result(found)

    vars(function)["answer"] = answer
    return function


def _checked(parameter: inspect.Parameter, value: object) -> object:
    """Nothing is converted but NumPy's scalars, so "false" is no flag and 20260301 no date."""
    if parameter.kind is parameter.VAR_POSITIONAL and isinstance(value, tuple):
        single = parameter.replace(kind=parameter.POSITIONAL_ONLY)
        return tuple(_checked(single, one) for one in value)
    name, value = parameter.name, value.item() if isinstance(value, np.generic) else value
    try:
        value = TypeAdapter(parameter.annotation, config=_STRICT).validate_python(value)
    except ValidationError:
        expected = inspect.formatannotation(parameter.annotation).replace("collections.abc.", "")
        raise UsageError(f"{name} must be {expected}, but is {value!r}.") from None
    if name in RANGES and isinstance(value, int | float):
        check_range(name, value)
    return value
