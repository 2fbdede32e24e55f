"""A provider's calls for one problem, and the check of their output."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .problem import Problem
from .provider import Provider

# Among billions of values, rounding makes the worst about six times as wrong as the typical one.
_WORST_OVER_TYPICAL = 8
# A row that should be about zero is judged by this share of the whole output's size.
_LEAST_SCALE = 0.25


class Wrong(Exception):
    """The kernel's output is not the op's."""


class Case:
    """It has two inputs, so that a kernel which only repeats its first answer is caught."""

    def __init__(self, problem: Problem, provider: Provider) -> None:
        name, self._problem = problem.function, problem
        function = provider.function(name)
        # The right outputs come first, since a provider may change what it is given.
        self._input, self._second, weights = problem.draw(), problem.draw(), problem.weights()
        self._right = [
            problem.reference(one, *problem.turns[-1], *weights)
            for one in (self._input, self._second)
        ]
        copies = [provider.prepared(name, problem.weights()) for _ in range(problem.copies - 1)]
        copies.append(provider.prepared(name, weights))
        arguments = [(self._input, *turn, *its) for its in copies for turn in problem.turns]
        self.kernel_source = provider.kernel_source(name, arguments[-1])
        self.calls: list[Callable[[], Tensor]] = [partial(function, *its) for its in arguments]
        """They are timed in turn. The last is the one that is checked."""

    def check_before_timing(self) -> float:
        error = self._checked(self.calls[-1](), "The output")
        self._input.copy_(self._second)
        return error

    def check_after_timing(self, output: Tensor | None) -> float:
        """`output` is what a graph's replays wrote. Without one, the kernel is called once more."""
        if self._problem.is_in_place:  # Each call has taken the last one's output for its input.
            self._input.copy_(self._second)
        if output is None or self._problem.is_in_place:
            output = self.calls[-1]()
        return self._checked(output, "The first output was right, but a later one")

    def _checked(self, output: object, subject: str) -> float:
        right, allowed = self._right.pop(0), self._problem.tolerance
        if not isinstance(output, Tensor):
            raise Wrong(f"{subject} is wrong: it is a {type(output).__name__}, and no tensor.")
        if (output.shape, output.device) != (right.shape, right.device):
            found, wanted = (f"{list(one.shape)} on {one.device}" for one in (output, right))
            raise Wrong(f"{subject} is wrong: it is {found}, and should be {wanted}.")
        error, worst = error_of(output, right)
        if not error <= allowed:  # NaN fails too.
            raise Wrong(
                f"{subject} is wrong: its error is {error:.3g}, and {allowed} is allowed. "
                f"At {list(worst)} it has {float(output[worst]):.4g} for {float(right[worst]):.4g}."
            )
        return error


def error_of(found: Tensor, right: Tensor) -> tuple[float, tuple[int, ...]]:
    """The error over all values, each relative to the size of its row, and where it is worst.

    It is their root mean square, unless one of them is far beyond what rounding would give.
    """
    scale = torch.linalg.vector_norm(right, dim=-1, keepdim=True) / right.shape[-1] ** 0.5
    scale.clamp_(min=_LEAST_SCALE * float(scale.square().mean().sqrt()) or 1)
    errors = found.to(torch.float32, copy=True).sub_(right).div_(scale).abs_()
    typical = torch.linalg.vector_norm(errors, dim=-1).square().sum().div(errors.numel()).sqrt()
    error = torch.maximum(typical, errors.max() / _WORST_OVER_TYPICAL)
    return float(error), tuple(map(int, torch.unravel_index(errors.argmax(), errors.shape)))
