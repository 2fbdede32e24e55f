"""Which experts each token goes to. The distributions are those of aiconfigurator's tables.

Everything is drawn on the CPU, so that one seed gives the same routing on any device.
"""

import re

import torch
from torch import Tensor

from .job import Skip


def logits(distribution: str, tokens: int, experts: int, topk: int, ranks: int) -> Tensor:
    """[tokens, experts], whose `topk` highest in a row are that token's experts.

    The first `experts / ranks` are those of the busiest rank, since the others wait for it.
    """
    by_rank = _loads(distribution, tokens, experts, topk, ranks).view(ranks, -1)
    loads = by_rank.roll(-int(by_rank.sum(1).argmax()), 0).flatten()
    # No expert has more than `tokens` places, so a run of them never reaches one token twice.
    chosen = torch.arange(experts).repeat_interleave(loads).view(topk, tokens).T
    return torch.rand(tokens, experts).scatter_add_(1, chosen, torch.full(chosen.shape, 2.0))


def _loads(distribution: str, tokens: int, experts: int, topk: int, ranks: int) -> Tensor:
    """The tokens of each expert."""
    places = tokens * topk
    if distribution == "balanced":
        return (torch.arange(experts + 1) * places // experts).diff()
    skewed = re.fullmatch(r"power_law_(\d+(?:\.\d+)?)", distribution)
    if not skewed or float(skewed[1]) == 1:
        raise Skip(f"The routing is balanced or like power_law_1.2, and not {distribution}.")
    power = 1 - float(skewed[1])
    least, most = (1, 0.8 * tokens) if places > experts else (0.01, 2)
    between = torch.empty(experts, dtype=torch.float64).uniform_()
    shares = (least**power + between * (most**power - least**power)) ** (1 / power)
    loads: Tensor = (shares * places / shares.sum()).round_().clamp_(max=tokens).long()
    # What rounding and the cap leave over goes to the idlest experts, or comes off the busiest.
    order = torch.arange(experts).view(ranks, -1).T.flatten()  # The ranks take turns.
    while lacking := places - int(loads.sum()):
        extreme = loads.min() if lacking > 0 else loads.max()
        loads[order[loads[order] == extreme][: abs(lacking)]] += 1 if lacking > 0 else -1
    return loads
