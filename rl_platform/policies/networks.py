"""Networks from `[batch, agent, ...]` to `[batch, agent, outputs]`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from rl_platform.config.learning import NetworkSettings
from rl_platform.core.errors import UserError

CustomNetwork = Callable[[tuple[int, ...], int], nn.Module]  # input shape, outputs


@dataclass(frozen=True)
class Networks:
    """Makes a run's networks in the style that its settings ask for."""

    settings: NetworkSettings
    agents: int
    custom: CustomNetwork | None = None

    def local(
        self, shape: tuple[int, ...], scores: int = 0, values: int = 0, gain: float = 1.0
    ) -> nn.Module:
        """Sees one agent. Gives `scores`, about actions, and then `values`, about the state."""
        if self.custom:
            copies = self.agents if self.settings.agents == "separate" else 1
            return Custom([_checked(self.custom, shape, scores + values) for _ in range(copies)])
        if self.settings.kind == "scorer":
            return Scorer(self, shape, scores, values, gain)
        sizes = [math.prod(shape), *self.settings.hidden]
        flatten = [nn.Flatten(2)] if len(shape) > 1 else []
        last = self.linear(sizes[-1], scores + values, gain)
        return nn.Sequential(*flatten, *self.layers(sizes, first=True), last)

    def layers(self, sizes: Sequence[int], first: bool = False) -> list[nn.Module]:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(sizes):
            layers.append(self.linear(inputs, outputs))
            if first and len(layers) == 1 and self.settings.agents == "tagged":
                layers.append(RowEmbedding(self.agents, outputs))
            layers.append(self.activation())
        return layers

    def activation(self) -> nn.Module:
        return nn.ReLU(inplace=True) if self.settings.activation == "relu" else nn.Tanh()

    def linear(self, inputs: int, outputs: int, gain: float | None = None) -> nn.Module:
        """`gain` scales an output layer's first weights."""
        separate = self.settings.agents == "separate"
        layer = (
            LinearPerAgent(self.agents, inputs, outputs) if separate else nn.Linear(inputs, outputs)
        )
        if gain is not None:
            layer.weight.data *= gain
            layer.bias.data.zero_()
        return layer


class LinearPerAgent(nn.Module):
    def __init__(self, agents: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5  # as in nn.Linear
        self.weight = nn.Parameter(torch.empty(agents, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(agents, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x.transpose(0, 1), self.weight).transpose(0, 1)


class RowEmbedding(nn.Module):
    """A learned offset for each row, by which shared weights tell the rows apart."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.offsets = nn.Parameter(0.1 * torch.randn(rows, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.offsets


class Scorer(nn.Module):
    """Rates each row of a `[choice, feature]` observation, in view of the mean of all rows."""

    def __init__(
        self, make: Networks, shape: tuple[int, ...], scores: int, values: int, gain: float
    ) -> None:
        super().__init__()
        (choices, features), hidden = shape, make.settings.hidden
        width, inner = hidden[0], hidden[1:] or hidden
        self.encode = nn.Sequential(
            make.linear(features, width), RowEmbedding(choices, width), make.activation()
        )
        self.score = self.value = None
        if scores:
            self.own, self.context = make.linear(width, inner[0]), make.linear(width, inner[0])
            last = make.linear(inner[-1], 1, gain)
            self.score = nn.Sequential(make.activation(), *make.layers(inner), last)
        if values:
            last = make.linear(inner[-1], values, gain)
            self.value = nn.Sequential(*make.layers([width, *inner]), last)

    def forward(self, x: Tensor) -> Tensor:
        rows = self.encode(x)
        pooled, outputs = rows.mean(dim=-2), []
        if self.score is not None:
            seen = self.own(rows) + self.context(pooled).unsqueeze(-2)
            outputs.append(self.score(seen).squeeze(-1))
        if self.value is not None:
            outputs.append(self.value(pooled))
        return torch.cat(outputs, dim=-1)


class CentralCritic(nn.Module):
    """Each agent's value, from its own input and the mean of the others', however many."""

    def __init__(self, make: Networks, inputs: int) -> None:
        super().__init__()
        width, inner = make.settings.hidden[0], make.settings.hidden[1:] or make.settings.hidden
        self.encode = nn.Sequential(nn.Flatten(2), *make.layers([inputs, width], first=True))
        self.value = nn.Sequential(*make.layers([2 * width, *inner]), make.linear(inner[-1], 1, 1))

    def forward(self, x: Tensor, as_others_see: Tensor | None = None) -> Tensor:
        """With `as_others_see`, each agent is valued as if it alone had changed to `x`."""
        own = self.encode(x)
        seen = own if as_others_see is None else self.encode(as_others_see)
        others = (seen.sum(dim=1, keepdim=True) - seen) / max(1, x.shape[1] - 1)
        return self.value(torch.cat([own, others], dim=-1))


class Custom(nn.Module):
    """The user's module, which knows nothing of agents: one for all, or one for each."""

    def __init__(self, copies: list[nn.Module]) -> None:
        super().__init__()
        self.copies = nn.ModuleList(copies)

    def forward(self, x: Tensor) -> Tensor:
        if len(self.copies) == 1:
            return self.copies[0](x.flatten(0, 1)).unflatten(0, (-1, x.shape[1]))
        return torch.stack([copy(x[:, agent]) for agent, copy in enumerate(self.copies)], dim=1)


def _checked(custom: CustomNetwork, shape: tuple[int, ...], outputs: int) -> nn.Module:
    """After one pass, which also gives lazy layers their weights."""
    try:
        module = custom(shape, outputs)
        with torch.no_grad():
            given = tuple(module.eval()(torch.zeros(2, *shape)).shape)
    except Exception as error:
        raise UserError(
            f"network.custom: called with ({shape}, {outputs}), or then on a batch, it raised "
            f"{type(error).__name__}: {error}"
        ) from error
    if given != (2, outputs):
        raise UserError(f"network.custom: a batch of 2 must give {(2, outputs)}, not {given}.")
    return module.train()
