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
_LATER = "The first output was right, but a later one"


class Wrong(Exception):
    """The kernel's output is not the op's."""


class Case:
    """The timed input comes last, so that a kernel which repeats an earlier answer is caught."""

    def __init__(self, problem: Problem, provider: Provider) -> None:
        name, self._problem, turns = problem.function, problem, problem.turns
        self._function = provider.function(name)
        first, self._timed, weights = problem.draw(), problem.draw(), problem.weights()
        self._input = first.clone()
        trials = [(first, turn) for turn in turns]
        trials += ((probe, turns[-1]) for probe in problem.probes(first, *weights))
        # The right outputs come first, since a provider may change what it is given.
        self._trials = [(x, turn, problem.reference(x, *turn, *weights)) for x, turn in trials]
        self._right = problem.reference(self._timed, *turns[-1], *weights)
        copies = [provider.prepared(name, problem.weights()) for _ in range(problem.copies - 1)]
        self._weights = provider.prepared(name, weights)
        arguments = [(self._input, *t, *its) for its in (*copies, self._weights) for t in turns]
        self.kernel_source = provider.kernel_source(name, arguments[-1])
        self.is_in_place = problem.is_in_place
        self.calls: list[Callable[[], Tensor]] = [partial(self._function, *a) for a in arguments]
        """They are timed in turn. The output of the last is checked afterwards."""

    def check_before_timing(self) -> float:
        errors: list[float] = []
        while self._trials:
            x, turn, right = self._trials.pop(0)
            output = self._function(self._input.copy_(x), *turn, *self._weights)
            errors.append(self._checked(output, right, _LATER if errors else "The output"))
        return max(errors)

    def load_timed_input(self) -> None:
        """After a graph's capture, so that any step which the graph lacks spoils the output."""
        self._input.copy_(self._timed)

    def check_after_timing(self, output: object) -> float:
        return self._checked(output, self._right, _LATER)

    def _checked(self, output: object, right: Tensor, subject: str) -> float:
        allowed = self._problem.tolerance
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
