"""A provider: a module with a function for each op that it implements.

Beside `gemm` it may have `prepare_gemm`, which turns the weights into what `gemm` is given in their
place, and `kernel_source(function, *arguments)`, which names the kernel that a call will run. Any
of them declines a shape by raising NotImplementedError.
"""

import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .job import Method, Skip
from .problem import TOLERANCES

# torch says so with a RuntimeError. From a user's file, the same words may be those of a bug.
_UNSUPPORTED = re.compile(
    r"(?i)not.supported|unsupported|only supported|not implemented|no available kernel"
)
_LONGEST_REASON = 300


class Provider:
    def __init__(self, method: Method) -> None:
        self._file, self._name = method.provider_file, method.provider
        if not self._file:
            self._module = importlib.import_module(f".providers.{self._name}", __package__)
            return
        # Under a name of its own, so that a file called triton.py can import triton.
        spec = importlib.util.spec_from_file_location("perflake_provider", self._file)
        assert spec and spec.loader
        self._module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._module)

    def version(self) -> str:
        """Of a provider that is built in."""
        return str(self._module.VERSION)

    def implements(self, *functions: str) -> bool:
        """In some dtype."""
        pattern = re.compile(f"({'|'.join(functions)})(_({'|'.join(TOLERANCES)}))*")
        found = vars(self._module).items()
        return any(pattern.fullmatch(name) and callable(value) for name, value in found)

    def function(self, name: str) -> Callable[..., Any]:
        found: Callable[..., Any] | None = getattr(self._module, name, None)
        if not callable(found):
            raise Skip(f"The provider {self._name} has no function {name}.")
        return found

    def prepared(self, name: str, weights: tuple[Any, ...]) -> tuple[Any, ...]:
        if (prepare := getattr(self._module, f"prepare_{name}", None)) is None:
            return weights
        found = prepare(*weights) if len(weights) > 1 else (prepare(*weights),)
        if not isinstance(found, tuple | list) or len(found) != len(weights):
            raise TypeError(
                f"prepare_{name} must return {len(weights)} values, one for each weight."
            )
        return tuple(found)

    def kernel_source(self, name: str, arguments: tuple[Any, ...]) -> str:
        named = getattr(self._module, "kernel_source", None)
        return str(named(name, *arguments)) if named else name

    def declined(self, error: Exception) -> str | None:
        """Why the shape is skipped, if the error is such an answer and not a failure."""
        if isinstance(error, Skip):
            return str(error)
        if self._file:
            # torch raises NotImplementedError too, for what may be a mistake in the file.
            last = traceback.extract_tb(error.__traceback__)[-1]
            is_own = last.filename == self._file and re.search(r"\braise\b", last.line or "")
            if is_own and isinstance(error, NotImplementedError):
                return _shortened(error) or "The provider declines it."
        elif isinstance(error, NotImplementedError) or _UNSUPPORTED.search(str(error)):
            return _shortened(error) or "torch declines it."
        return in_words(error, self._file) if isinstance(error, torch.OutOfMemoryError) else None


def _shortened(error: BaseException) -> str:
    return " ".join(str(error).split())[:_LONGEST_REASON]


def in_words(error: BaseException, file: str | None) -> str:
    """With the last line of the provider's `file` that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    place = f"{Path(file).name}, line {lines[-1]}: " if file and lines else ""
    return f"{place}{type(error).__name__}: {_shortened(error)}"
