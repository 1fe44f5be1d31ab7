"""Heads turn a network's outputs into Q-values or a distribution, and give the best action."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_platform.policies.spec import PolicySpec

FORBIDDEN = -1e9  # finite, so that 0 times it is 0
LOG_DEVIATIONS = (-10, 2)  # a squashed Gaussian's are clamped to this range
LOG_SQRT_TAU = 0.5 * math.log(math.tau)


def masked(outputs: Tensor, mask: Tensor | None) -> Tensor:
    return outputs if mask is None else torch.where(mask, outputs, FORBIDDEN)


class Head(nn.Module):
    scores: int  # network outputs for actions
    values = 0  # network outputs for the state's value
    gain = 0.01  # of the output layer's initial weights: small, for a near-uniform policy

    def best(self, outputs: Tensor) -> Tensor:
        raise NotImplementedError

    def draw(self, outputs: Tensor, noise: Tensor) -> Tensor:
        """A sampled action, from standard normal `noise` of the outputs' shape."""
        raise NotImplementedError


class QValues(Head):
    """Q-values, optionally dueling (Wang et al., 2016).

    Advantages are centred on their mean under the exploration policy. With any other centre, the
    advantage of the most frequent action would absorb errors in the state's value.
    """

    gain = 1.0
    temperature = math.inf  # of exploration; it changes no choice, so it isn't saved

    def __init__(self, choices: int, dueling: bool) -> None:
        super().__init__()
        self.scores, self.values = choices, int(dueling)

    def forward(self, outputs: Tensor, mask: Tensor | None) -> Tensor:
        if self.values:
            advantage, value = outputs[..., :-1], outputs[..., -1:]
            probabilities = masked(advantage.detach() / self.temperature, mask).softmax(-1)
            outputs = advantage + (value - (probabilities * advantage).sum(-1, keepdim=True))
        return masked(outputs, mask)

    def best(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(-1, keepdim=True)


class Categorical(Head):
    """Logits for each part of a discrete action, side by side."""

    def __init__(self, choices: tuple[int, ...]) -> None:
        super().__init__()
        self.choices, self.scores = list(choices), sum(choices)

    def forward(self, outputs: Tensor, mask: Tensor | None) -> Tensor:
        return masked(outputs, mask)

    def best(self, outputs: Tensor) -> Tensor:
        return torch.stack([part.argmax(-1) for part in outputs.split(self.choices, -1)], dim=-1)

    def draw(self, outputs: Tensor, noise: Tensor) -> Tensor:
        """Sample by the Gumbel-max trick."""
        uniform = (0.5 + 0.5 * torch.erf(noise / math.sqrt(2))).clamp(1e-7, 1 - 1e-7)
        return self.best(outputs - (-uniform.log()).log())

    def log_prob_and_entropy(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        parts = [part.log_softmax(-1) for part in outputs.split(self.choices, -1)]
        taken = [part.gather(-1, action[..., i : i + 1]) for i, part in enumerate(parts)]
        log_p = torch.cat(parts, -1)
        return torch.cat(taken, -1).sum(-1), -(log_p.exp() * log_p).sum(-1)


class Gaussian(Head):
    """Means, with learned deviations that are the same in every state."""

    def __init__(self, size: int, sets: int) -> None:
        super().__init__()
        self.scores = size
        self.log_deviation = nn.Parameter(torch.zeros(sets, size))

    def forward(self, outputs: Tensor, mask: None) -> Tensor:
        return outputs

    def best(self, outputs: Tensor) -> Tensor:
        return outputs

    def draw(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return outputs + self.log_deviation.exp() * noise

    def log_prob_and_entropy(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        noise = (action - outputs) / self.log_deviation.exp()
        log_prob = (-0.5 * noise**2 - self.log_deviation - LOG_SQRT_TAU).sum(-1)
        return log_prob, self.entropy().expand_as(log_prob)

    def entropy(self) -> Tensor:
        return (self.log_deviation + 0.5 + LOG_SQRT_TAU).sum(-1)


class Mixed(Head):
    """Logits for an action's choices, and then means for its continuous values."""

    def __init__(self, choices: tuple[int, ...], size: int, sets: int) -> None:
        super().__init__()
        self.discrete, self.continuous = Categorical(choices), Gaussian(size, sets)
        self.sizes, self.scores = [sum(choices), size], sum(choices) + size

    def forward(self, outputs: Tensor, mask: Tensor | None) -> Tensor:
        logits, means = outputs.split(self.sizes, dim=-1)
        return torch.cat([masked(logits, mask), means], dim=-1)

    def best(self, outputs: Tensor) -> Tensor:
        logits, means = outputs.split(self.sizes, dim=-1)
        return torch.cat([self.discrete.best(logits).float(), means], dim=-1)

    def draw(self, outputs: Tensor, noise: Tensor) -> Tensor:
        (logits, means), (first, second) = (x.split(self.sizes, -1) for x in (outputs, noise))
        choices = self.discrete.draw(logits, first).float()
        return torch.cat([choices, self.continuous.draw(means, second)], dim=-1)

    def log_prob_and_entropy(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        logits, means = outputs.split(self.sizes, dim=-1)
        choices, values = action.tensor_split([len(self.discrete.choices)], dim=-1)
        first = self.discrete.log_prob_and_entropy(logits, choices.long())
        second = self.continuous.log_prob_and_entropy(means, values)
        return first[0] + second[0], first[1] + second[1]


class Deterministic(Head):
    """A deterministic action, squashed into -1 to 1."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = self.scores = size

    def forward(self, outputs: Tensor, mask: None) -> Tensor:
        return outputs

    def best(self, outputs: Tensor) -> Tensor:
        return outputs[..., : self.size].tanh()


class SquashedGaussian(Deterministic):
    """Means, then log deviations, of a Gaussian that is squashed into -1 to 1."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.scores = 2 * size

    def draw(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return self.sample(outputs, noise[..., : self.size])[0]

    def sample(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The action for standard normal `noise`, and its log density."""
        mean, log_deviation = outputs.chunk(2, dim=-1)
        log_deviation = log_deviation.clamp(*LOG_DEVIATIONS)
        u = mean + log_deviation.exp() * noise
        log_jacobian = 2 * (math.log(2) - u - functional.softplus(-2 * u))  # of tanh, at u
        return u.tanh(), (-0.5 * noise**2 - LOG_SQRT_TAU - log_deviation - log_jacobian).sum(-1)


def make_head(spec: PolicySpec) -> Head:
    choices = spec.spaces.choices * spec.agents_per_controller
    size = spec.spaces.box_size * spec.agents_per_controller
    sets = spec.controllers if spec.network.agents == "separate" else 1
    match spec.head:
        case "q" | "dueling-q":
            return QValues(choices[0], dueling=spec.head == "dueling-q")
        case "categorical":
            return Categorical(choices)
        case "gaussian":
            return Gaussian(size, sets)
        case "mixed":
            return Mixed(choices, size, sets)
        case "squashed":
            return SquashedGaussian(size)
        case "deterministic":
            return Deterministic(size)
