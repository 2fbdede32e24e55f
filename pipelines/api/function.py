"""What makes a public function of one that finds an `Answer`.

Its arguments are checked against their annotations and `RANGES` first. Then the answer's warnings
are issued and its error is raised. As `function.answer`, it hands the answer over as it is.
"""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, cast

import polars as pl
from pydantic import ConfigDict, TypeAdapter, ValidationError

from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import RANGES, check_range
from perflake.warehouse.errors import PerflakeError, PerflakeWarning, UsageError

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found", bound=Answer, covariant=True)
Result = TypeVar("Result", covariant=True)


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
    """The value as its annotation has it, so that a NumPy integer is an int from here on."""
    if parameter.kind is parameter.VAR_POSITIONAL and isinstance(value, tuple):
        single = parameter.replace(kind=parameter.POSITIONAL_ONLY)
        return tuple(_checked(single, one) for one in value)
    name, config = parameter.name, ConfigDict(arbitrary_types_allowed=True)
    if name in RANGES and isinstance(value, bool):
        raise UsageError(f"{name} must be a number, but is {value}.")
    try:
        value = TypeAdapter(parameter.annotation, config=config).validate_python(value)
    except ValidationError:
        expected = inspect.formatannotation(parameter.annotation)
        raise UsageError(f"{name} must be {expected}, but is {value!r}.") from None
    if name in RANGES and isinstance(value, int | float):
        check_range(name, value)
    return value
