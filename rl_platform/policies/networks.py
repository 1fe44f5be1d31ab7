"""Networks from `[batch, agent, ...]` to `[batch, agent, outputs]`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from rl_platform.config.learning import NetworkSettings
from rl_platform.core.errors import UserError
from rl_platform.core.spaces.images import Image
from rl_platform.policies.cnn import ImageEncoder
from rl_platform.policies.gru import GRU, History
from rl_platform.policies.layers import LinearPerAgent, PerAgent, RowEmbedding
from rl_platform.policies.skip_scorer import ContextScorer, SkipScorer

CustomNetwork = Callable[[tuple[int, ...], int], nn.Module]  # input shape, outputs


@dataclass(frozen=True)
class NetworkFactory:
    """Builds a run's networks from its network settings."""

    settings: NetworkSettings
    agents: int
    custom: CustomNetwork | None = None
    images: Sequence[Image] = ()
    ignores_masked_rows: bool = False

    def arguments(self, network: nn.Module, x: Tensor, mask: Tensor | None) -> tuple[Tensor, ...]:
        """The arguments to call `network` with. Masked rows are zeroed if they are padding."""
        if not self.ignores_masked_rows:
            return (x,)
        mask = torch.ones_like(x[..., 0], dtype=torch.bool) if mask is None else mask
        x = without_masked_rows(x, mask)
        return (x, mask) if isinstance(network, Scorer) else (x,)

    def run(self, network: nn.Module, x: Tensor, mask: Tensor | None) -> Tensor:
        return network(*self.arguments(network, x, mask))

    def local(
        self, shape: tuple[int, ...], scores: int = 0, values: int = 0, gain: float = 1.0
    ) -> nn.Module:
        """A network on one agent's input, with `scores` action outputs and then `values` more."""
        width = self.settings.hidden[-1]
        if self.settings.memory == "gru" or self.images:
            encoder = nn.Sequential(*self.encoder(shape))
            core = GRU(self.linear, width) if self.settings.memory == "gru" else None
            return Network(encoder, core, self.linear(width, scores + values, gain))
        if self.custom:
            return self._custom(shape, scores + values)
        if self.settings.kind == "scorer" and self.settings.scorer != "pooled":
            choices, features = shape
            hidden = self.layers([features, *self.settings.hidden], first=True)
            terms = self.linear(features, 1, gain), hidden, self.linear(width, 1, gain)
            value = self.linear(width, values, gain) if values else None
            scorer = ContextScorer if self.settings.scorer == "context" else SkipScorer
            choices = 1 if self.settings.scorer == "rowwise" else choices  # all share one offset
            return scorer(choices, *terms, value, gives_scores=scores > 0)
        if self.settings.kind == "scorer":
            return Scorer(self, shape, scores, values, gain)
        # Saved weights are named by their places in one flat sequence.
        output = self.linear(width, scores + values, gain)
        return nn.Sequential(*self.encoder(shape), output)

    def encoder(self, shape: tuple[int, ...]) -> list[nn.Module]:
        """The layers from an input up to the last hidden activation."""
        if self.custom:
            return [self._custom(shape, self.settings.hidden[-1]), self.activation()]
        before: list[nn.Module] = [nn.Flatten(2)] if len(shape) > 1 else []
        size = math.prod(shape)
        if self.images:
            before = [self._per_agent(lambda: ImageEncoder(self.images))]
            size = before[0](torch.zeros(1, self.agents, size)).shape[-1]
        return [*before, *self.layers([size, *self.settings.hidden], first=True)]

    def _custom(self, shape: tuple[int, ...], outputs: int) -> nn.Module:
        assert self.custom
        return self._per_agent(partial(_checked, self.custom, shape, outputs))

    def _per_agent(self, make: Callable[[], nn.Module]) -> nn.Module:
        copies = self.agents if self.settings.agents == "separate" else 1
        return PerAgent([make() for _ in range(copies)])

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
        """`gain` scales an output layer's initial weights."""
        separate = self.settings.agents == "separate"
        layer = (
            LinearPerAgent(self.agents, inputs, outputs) if separate else nn.Linear(inputs, outputs)
        )
        if gain is not None:
            layer.weight.data *= gain
            layer.bias.data.zero_()
        return layer


class Network(nn.Module):
    """An encoder, a core if it has memory, and an output layer. A critic can share the first two.

    The core has a residual connection, so the current observation bypasses its gates.
    """

    def __init__(self, encoder: nn.Module, core: GRU | None, output: nn.Module) -> None:
        super().__init__()
        self.encoder, self.core, self.output = encoder, core, output

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:
        return self.output(self.embed(x, history))

    def embed(self, x: Tensor, history: History | None = None) -> Tensor:
        """Run the encoder and any recurrent core. With a core, `x` holds time-major sequences."""
        encoded = self.encoder(x)
        if self.core is None:
            return encoded
        if history is None:
            raise UserError(
                "algorithm.custom: a network with memory can't be called on single steps. In a "
                "subclass of DQN, call self.q_values(observation, mask, target=...) instead."
            )
        return encoded + self.core.unroll(encoded, history)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        assert self.core is not None
        encoded = self.encoder(x)
        state = self.core(encoded, state)
        return self.output(encoded + state), state


class Scorer(nn.Module):
    """Scores each row of a `[choice, feature]` observation, with the rows' mean as context."""

    def __init__(
        self, make: NetworkFactory, shape: tuple[int, ...], scores: int, values: int, gain: float
    ) -> None:
        super().__init__()
        (choices, features), hidden = shape, make.settings.hidden
        width, inner = hidden[0], hidden[1:] or hidden
        self.encode = nn.Sequential(
            make.linear(features, width), RowEmbedding(choices, width), make.activation()
        )
        self.ignores_masked_rows = make.ignores_masked_rows
        self.score = self.value = None
        if scores:
            self.own, self.context = make.linear(width, inner[0]), make.linear(width, inner[0])
            last = make.linear(inner[-1], 1, gain)
            self.score = nn.Sequential(make.activation(), *make.layers(inner), last)
        if values:
            last = make.linear(inner[-1], values, gain)
            self.value = nn.Sequential(*make.layers([width, *inner]), last)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        rows = self.encode(x)
        pooled, outputs = self._mean(rows, mask), []
        if self.score is not None:
            seen = self.own(rows) + self.context(pooled).unsqueeze(-2)
            outputs.append(self.score(seen).squeeze(-1))
        if self.value is not None:
            outputs.append(self.value(pooled))
        return torch.cat(outputs, dim=-1)

    def _mean(self, rows: Tensor, mask: Tensor | None) -> Tensor:
        if not self.ignores_masked_rows:
            return rows.mean(dim=-2)
        if mask is None:
            raise UserError(
                "algorithm.custom: this scorer needs the action mask, to leave out masked rows. "
                "Call it as self.policy.networks.run(network, features, mask)."
            )
        counted = mask.unsqueeze(-1).float()
        return (rows * counted).sum(dim=-2) / counted.sum(dim=-2).clamp(min=1)


class CentralCritic(nn.Module):
    """Each agent's value, from its own input and the mean encoding of the other agents."""

    def __init__(self, make: NetworkFactory, inputs: int) -> None:
        super().__init__()
        width, inner = make.settings.hidden[0], make.settings.hidden[1:] or make.settings.hidden
        self.encode = nn.Sequential(nn.Flatten(2), *make.layers([inputs, width], first=True))
        self.value = nn.Sequential(*make.layers([2 * width, *inner]), make.linear(inner[-1], 1, 1))

    def forward(
        self, x: Tensor, present: Tensor | None = None, as_others_see: Tensor | None = None
    ) -> Tensor:
        """Each agent's value. With `as_others_see`, the other agents' inputs come from there."""
        own = self.encode(x)
        seen = own if as_others_see is None else self.encode(as_others_see)
        if present is None:
            others = (seen.sum(dim=1, keepdim=True) - seen) / max(1, x.shape[1] - 1)
        else:
            counts = present.unsqueeze(-1).float()
            seen, count = seen * counts, counts.sum(dim=1, keepdim=True) - counts
            others = (seen.sum(dim=1, keepdim=True) - seen) / count.clamp(min=1)
        return self.value(torch.cat([own, others], dim=-1))


def without_masked_rows(x: Tensor, mask: Tensor) -> Tensor:
    """Set masked rows to zero, whatever they held."""
    return torch.where(mask.unsqueeze(-1), x, 0.0)


def _checked(custom: CustomNetwork, shape: tuple[int, ...], outputs: int) -> nn.Module:
    """Build a user's network and check it with one forward pass, which also sizes lazy layers."""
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
