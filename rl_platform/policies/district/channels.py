"""Communication between agents before they act. The weights suit any number of agents."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_platform.policies.constants import add_constants
from rl_platform.policies.district.spec import Cooperation
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.stages import Scaling

ENCODING_WIDTH = 8

MakeNetwork = Callable[[tuple[int, ...]], nn.Module]  # for inputs of this shape


def informed_network(spec: PolicySpec, shape: tuple[int, ...], make: MakeNetwork) -> nn.Module:
    """A network for features of this shape, plus any messages and the leader's action."""
    if (cooperation := spec.cooperation) is None:
        return make(shape)
    (own,) = shape
    channel = None if cooperation.settings.channel == "none" else Channel(cooperation, own)
    inputs = own + (channel.width if channel else 0)
    network = LeaderFirst(spec, own, inputs, make) if spec.is_led else make((inputs,))
    return nn.Sequential(channel, network) if channel else network


class Channel(nn.Module):
    """Appends to each agent's features the mean of the messages that it receives.

    A learned layer encodes each message before the mean is taken, so that a receiver can tell one
    full battery from several half-full ones. The `centralized` channel gives only the plain mean.
    """

    message: Tensor
    shares: Tensor  # [receiver, sender]

    def __init__(self, cooperation: Cooperation, features: int) -> None:
        super().__init__()
        kind, receives = cooperation.settings.channel, torch.tensor(cooperation.neighbours).float()
        if kind == "centralized":
            receives = torch.ones_like(receives)
        elif kind != "neighborhood":
            receives = 1 - torch.eye(len(receives))
        shares = receives / receives.sum(1, keepdim=True).clamp(min=1)
        add_constants(self, shares=shares, message=torch.eye(features)[:, cooperation.message])
        self.whole, self.width = kind == "full", len(cooperation.message)
        self.reader = None
        if kind != "centralized":
            self.reader = nn.Linear(features if self.whole else self.width, ENCODING_WIDTH)
            self.width += ENCODING_WIDTH

    def forward(self, x: Tensor) -> Tensor:
        sent = x @ self.message
        if self.reader is not None:
            sent = torch.cat([sent, self.reader(x if self.whole else sent).relu()], dim=-1)
        return torch.cat([x, torch.einsum("ls,bsm->blm", self.shares, sent)], dim=-1)


class LeaderFirst(nn.Module):
    """Runs the network for the leader, and then for the followers, given the leader's action.

    During exploration, they see that action without its noise.
    """

    follows: Tensor

    def __init__(self, spec: PolicySpec, own: int, inputs: int, make: MakeNetwork) -> None:
        """`own` counts an agent's own features, which end with its base rule's action."""
        super().__init__()
        assert spec.cooperation
        leader, self.size = spec.cooperation.leader, spec.spaces.action_size
        self.leader, self.base = slice(leader, leader + 1), slice(own - self.size, own)
        self.squashes = spec.head != "gaussian"
        self.runs_alone = spec.network.agents == "shared"
        self.network, self.scaling = make((inputs + self.size + 1,)), Scaling(spec)
        add_constants(self, follows=(torch.arange(spec.spaces.agents) != leader)[:, None])

    def forward(self, x: Tensor) -> Tensor:
        leader_input = functional.pad(self.leaders_action(x), (0, 1), value=1) * self.follows
        return self.network(torch.cat([x, leader_input], dim=-1))

    @torch.no_grad()
    def leaders_action(self, x: Tensor) -> Tensor:
        without_leader = functional.pad(
            x[:, self.leader] if self.runs_alone else x, (0, self.size + 1)
        )
        proposal = self.network(without_leader)[..., : self.size]
        proposal = proposal.tanh() if self.squashes else proposal
        return self.scaling.corrected(x[..., self.base], proposal)[:, self.leader]
