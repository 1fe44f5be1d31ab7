"""What agents learn of one another before they act. None of it depends on their number."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_platform.policies.constants import add_constants
from rl_platform.policies.district.spec import Cooperation
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.stages import Scaling

READING_WIDTH = 8

MakeNetwork = Callable[[tuple[int, ...]], nn.Module]  # for inputs of this shape


def informed_network(spec: PolicySpec, shape: tuple[int, ...], make: MakeNetwork) -> nn.Module:
    """A network for features of this shape, told what the channel and the leader have to say."""
    if (cooperation := spec.cooperation) is None:
        return make(shape)
    (own,) = shape
    channel = None if cooperation.settings.channel == "none" else Channel(cooperation, own)
    inputs = own + (channel.width if channel else 0)
    network = LeaderFirst(spec, own, inputs, make) if spec.is_led else make((inputs,))
    return nn.Sequential(channel, network) if channel else network


class Channel(nn.Module):
    """Adds to each agent's features the mean of the messages that reach it.

    A learned layer reads each of them first, so that the listener can tell one full battery from
    several half-full ones. A hub has no such layer: only its summary comes back.
    """

    message: Tensor
    shares: Tensor  # [listener, speaker]

    def __init__(self, cooperation: Cooperation, features: int) -> None:
        super().__init__()
        kind, hears = cooperation.settings.channel, torch.tensor(cooperation.neighbours).float()
        if kind == "centralized":
            hears = torch.ones_like(hears)
        elif kind != "neighborhood":
            hears = 1 - torch.eye(len(hears))
        shares = hears / hears.sum(1, keepdim=True).clamp(min=1)
        add_constants(self, shares=shares, message=torch.eye(features)[:, cooperation.message])
        self.whole, self.width = kind == "full", len(cooperation.message)
        self.reader = None
        if kind != "centralized":
            self.reader = nn.Linear(features if self.whole else self.width, READING_WIDTH)
            self.width += READING_WIDTH

    def forward(self, x: Tensor) -> Tensor:
        sent = x @ self.message
        if self.reader is not None:
            sent = torch.cat([sent, self.reader(x if self.whole else sent).relu()], dim=-1)
        return torch.cat([x, torch.einsum("ls,bsm->blm", self.shares, sent)], dim=-1)


class LeaderFirst(nn.Module):
    """Runs the network for the leader, and then for the others with the leader's action in view.

    While exploring, they see that action before its noise is added.
    """

    follows: Tensor

    def __init__(self, spec: PolicySpec, own: int, inputs: int, make: MakeNetwork) -> None:
        """An agent's `own` features end with the action that its proposal corrects."""
        super().__init__()
        assert spec.cooperation
        leader, self.size = spec.cooperation.leader, spec.spaces.action_size
        self.leader, self.base = slice(leader, leader + 1), slice(own - self.size, own)
        self.squashes = spec.head != "gaussian"
        self.runs_alone = spec.network.agents == "shared"
        self.network, self.scaling = make((inputs + self.size + 1,)), Scaling(spec)
        add_constants(self, follows=(torch.arange(spec.spaces.agents) != leader)[:, None])

    def forward(self, x: Tensor) -> Tensor:
        told = functional.pad(self.leaders_action(x), (0, 1), value=1) * self.follows
        return self.network(torch.cat([x, told], dim=-1))

    @torch.no_grad()
    def leaders_action(self, x: Tensor) -> Tensor:
        untold = functional.pad(x[:, self.leader] if self.runs_alone else x, (0, self.size + 1))
        proposal = self.network(untold)[..., : self.size]
        proposal = proposal.tanh() if self.squashes else proposal
        return self.scaling.corrected(x[..., self.base], proposal)[:, self.leader]
