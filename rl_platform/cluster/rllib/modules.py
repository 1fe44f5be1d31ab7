"""RLModules whose actor is our Policy, so that what RLlib trains is saved and served as usual.

Each keeps the forward passes of RLlib's default module, and replaces only its networks.
"""

import math
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.appo.torch.default_appo_torch_rl_module import DefaultAPPOTorchRLModule
from ray.rllib.algorithms.dqn.torch.default_dqn_torch_rl_module import DefaultDQNTorchRLModule
from ray.rllib.algorithms.sac.torch.default_sac_torch_rl_module import DefaultSACTorchRLModule
from ray.rllib.core import Columns
from ray.rllib.core.models.base import ACTOR, CRITIC, ENCODER_OUT
from ray.rllib.utils.schedules.scheduler import Scheduler
from torch import Tensor, nn

from rl_platform.policies.heads import FORBIDDEN, LOG_DEVIATIONS
from rl_platform.policies.policy import Policy

MAKE_POLICY = "make_policy"  # in a module's model_config


class AgentNetwork(nn.Module):
    """A network of ours, which takes all agents at once, on RLlib's rows of one agent each."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.spaces = policy.spaces

    def unpack(self, rows: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """Split rows into observation, mask and agent index, repeating the first two per agent."""
        spaces, size = self.spaces, math.prod(self.spaces.observation_shape)
        joint = rows[:, None].expand(-1, spaces.agents, -1)
        seen = joint[..., :size].reshape(*joint.shape[:2], *spaces.observation_shape)
        seen = seen.to(torch.uint8) if spaces.observation_dtype == np.uint8 else seen
        mask = None if spaces.full_mask is None else joint[..., size:-1].bool()
        return seen, mask, rows[:, -1].long()


class Actor(AgentNetwork):
    """Our policy as an RLlib network. It gives Q-values or action distribution inputs."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.policy = policy

    def forward(self, rows: Tensor) -> Tensor:
        policy, (seen, mask, agent) = self.policy, self.unpack(rows)
        outputs = policy.outputs(policy.features(seen), mask)
        match policy.spec.head:
            case "gaussian":
                head: Any = policy.head
                outputs = torch.cat([outputs, head.log_deviation.expand_as(outputs)], dim=-1)
            case "squashed":
                mean, log_deviation = outputs.chunk(2, dim=-1)
                outputs = torch.cat([mean, log_deviation.clamp(*LOG_DEVIATIONS)], dim=-1)
            case "q" | "dueling-q":  # RLlib explores among the values that are finite and not 0
                outputs = torch.where(outputs == 0, 1e-30 + outputs, outputs)
                outputs = outputs.masked_fill(outputs <= FORBIDDEN, -math.inf)
        return outputs[torch.arange(len(rows)), agent]


class Critic(AgentNetwork):
    """The value of a state or, with `actions` inputs, of an action in it."""

    def __init__(self, policy: Policy, actions: int = 0) -> None:
        super().__init__(policy)
        self.features, self.networks = policy.features, policy.networks
        shape = policy.features.shape
        shape = (math.prod(shape) + actions,) if actions else shape
        self.network = policy.networks.local(shape, values=1)

    def forward(self, inputs: Tensor | tuple[Tensor, Tensor]) -> Tensor:
        rows, action = inputs if isinstance(inputs, tuple) else (inputs, None)
        seen, mask, agent = self.unpack(rows)
        x = self.features(seen)
        if action is not None:
            x = torch.cat([x.flatten(2), action[:, None].expand(-1, x.shape[1], -1)], dim=-1)
        return self.networks.run(self.network, x, mask)[torch.arange(len(rows)), agent]


class PassThrough(nn.Module):
    """Stands where RLlib expects an encoder, since our networks have their own."""

    def __init__(self, *columns: str, for_both: bool = False) -> None:
        super().__init__()
        self.columns, self.for_both = columns, for_both

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Any]:
        values = tuple(batch[column] for column in self.columns)
        inputs = values if len(values) > 1 else values[0]
        return {ENCODER_OUT: {ACTOR: inputs, CRITIC: inputs} if self.for_both else inputs}


class ActorCriticModule(DefaultAPPOTorchRLModule):
    """For PPO, APPO and IMPALA."""

    model_config: Any

    def setup(self) -> None:
        policy = self.model_config[MAKE_POLICY]()
        self.encoder = PassThrough(Columns.OBS, for_both=True)
        self.pi, self.vf = Actor(policy), Critic(policy)

    def get_initial_state(self) -> dict:
        return {}

    def get_non_inference_attributes(self) -> list[str]:
        return ["vf", "_old_encoder", "_old_pi"]


class DQNModule(DefaultDQNTorchRLModule):
    model_config: Any

    def setup(self) -> None:
        config = self.model_config
        self.uses_dueling, self.num_atoms = False, 1  # our own head is the dueling one
        self.uses_double_q = config["double_q"]
        self.epsilon_schedule = Scheduler(config["epsilon"], framework=self.framework)
        self.encoder, self.af = PassThrough(Columns.OBS), Actor(config[MAKE_POLICY]())


class SACModule(DefaultSACTorchRLModule):
    model_config: Any

    def setup(self) -> None:
        policy, self.twin_q = self.model_config[MAKE_POLICY](), self.model_config["twin_q"]
        self.pi_encoder, self.pi = PassThrough(Columns.OBS), Actor(policy)
        for name in ("qf", "qf_twin")[: 1 + self.twin_q]:
            setattr(self, f"{name}_encoder", PassThrough(Columns.OBS, Columns.ACTIONS))
            setattr(self, name, Critic(policy, policy.spaces.box_size))


MODULES = {"DQN": DQNModule, "SAC": SACModule}
