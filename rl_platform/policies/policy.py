"""A policy: from all agents' raw observations to their joint action."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces as gym_spaces
from torch import Tensor, nn

from rl_platform.core.errors import UserError
from rl_platform.policies.candidates import Chooser, Numbers, candidate_rows
from rl_platform.policies.district.channels import informed_network
from rl_platform.policies.district.stages import DistrictStages
from rl_platform.policies.heads import make_head
from rl_platform.policies.networks import CustomNetwork, Network, NetworkFactory
from rl_platform.policies.requests import Request
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.stages import Features, Scaling

State = np.ndarray | None  # `[batch, controller, width]`; None at the start, or without memory


class Policy(nn.Module):
    """Features, a network, a head and action stages. To use one, call `act` or `step`."""

    def __init__(self, spec: PolicySpec, custom: CustomNetwork | None = None) -> None:
        super().__init__()
        self.spec, self.spaces, self.sampled = spec, spec.spaces, spec.sampled
        self._rng: np.random.Generator | None = None
        images = self.spaces.image_layout.images if self.spaces.image_layout else ()
        self.networks = NetworkFactory(
            spec.network, spec.controllers, custom, images, spec.ignores_masked_rows
        )
        self.features = Features(spec)
        head = make_head(spec)
        make = partial(self.networks.local, scores=head.scores, values=head.values, gain=head.gain)
        self.network = informed_network(spec, self.features.shape, make)
        self.head = head
        self.stages: DistrictStages | Scaling | None = None
        if self.spaces.box_size:
            self.stages = DistrictStages(spec) if spec.cooperation else Scaling(spec)

    @property
    def observation_space(self) -> gym_spaces.Space:
        """The observation space. With several agents, it is a Dict by their names."""
        return self._by_name(self.spaces.observations)

    @property
    def action_space(self) -> gym_spaces.Space:
        return self._by_name(self.spaces.actions)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def seed(self, seed: int) -> None:
        """Make the actions of a policy that samples them repeatable."""
        self._rng = np.random.default_rng(seed)

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The action for an observation as the environment gives it, or for a batch.

        With several agents, observations, masks and actions are dictionaries by agent.
        """
        request = Request(self.spaces, observation, mask)
        return request.answer(self.joint_action(request.observation, request.mask))

    def step(self, observation: Any, state: Any = None, mask: Any = None) -> tuple[Any, State]:
        """As `act`, with the state to pass to the next call. An episode starts with None."""
        request = Request(self.spaces, observation, mask)
        state = request.checked_state(state, self.initial_state(len(request.observation)))
        action, state = self.joint_step(request.observation, request.mask, state)
        return request.answer(action), request.next_state(state)

    def choose(
        self,
        candidates: Sequence[Numbers],
        context: Numbers | None = None,
        *,
        now: float | None = None,
        total: float | None = None,
    ) -> int:
        """The index of the best candidate. Pass this as `choose` to the simulator it trained on."""
        if (features := self.spec.candidate_features) is None:
            raise UserError("This policy was not trained on an env.simulator. Call policy.act.")
        return self._chooser(candidate_rows(features, candidates, context))

    @cached_property
    def _chooser(self) -> Chooser:
        network: Any = self.network
        return Chooser(network, self.features.normaliser, self.spec.network.activation)

    def initial_state(self, count: int = 1) -> State:
        """The zero recurrent state for `count` episodes. None without memory."""
        shape = (count, self.spec.controllers, self.spec.network.hidden[-1])
        return np.zeros(shape, np.float32) if self.spec.has_memory else None

    def forward(self, observation: Tensor, mask: Tensor | None = None) -> Tensor:
        """The joint action, with every tensor shaped `[batch, agent, ...]`."""
        if self.spec.has_memory:
            raise UserError(
                "This policy has memory. Call: action, state = policy.step(observation, state), "
                "with a state of None at each episode's start."
            )
        return self.advance(observation, mask, None)[0]

    def advance(
        self, observation: Tensor, mask: Tensor | None, state: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """As `forward`, but takes and returns the recurrent state."""
        outputs, state = self.outputs_and_state(self.features(observation), mask, state)
        return self.finish(self.propose(outputs), observation), state

    def propose(self, outputs: Tensor) -> Tensor:
        """The controllers' proposal: the most likely one, or a sample."""
        if not self.sampled:
            return self.head.best(outputs)
        if self._rng is None:  # torch's generator, which ONNX has a counterpart of
            return self.head.draw(outputs, torch.randn_like(outputs))
        (noise,) = self.tensors(self._rng.standard_normal(outputs.shape, np.float32))
        return self.head.draw(outputs, noise)

    def outputs(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.apply_head(self.networks.run(self.network, features, mask), mask)

    def outputs_and_state(
        self, features: Tensor, mask: Tensor | None, state: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        if state is None:
            return self.outputs(features, mask), None
        assert isinstance(self.network, Network)
        raw, state = self.network.step(features, state)
        return self.apply_head(raw, mask), state

    def apply_head(self, raw: Tensor, mask: Tensor | None) -> Tensor:
        if mask is not None and self.features.central:
            mask = mask.flatten(1).unsqueeze(1)
        return self.head(raw, mask)

    def finish(self, proposal: Tensor, observation: Tensor) -> Tensor:
        """Turn the network's action into the environments': scaling, base rule and shield."""
        if self.features.central:
            proposal = proposal.reshape(-1, self.spaces.agents, self.spaces.action_size)
        if self.stages is None:
            return proposal
        if self.spaces.continuous:
            return self.stages(proposal, observation)
        choices, values = proposal.tensor_split([len(self.spaces.choices)], dim=-1)
        return torch.cat([choices, self.stages(values, observation)], dim=-1)

    @torch.inference_mode()
    def joint_action(self, observation: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """`forward`, for arrays."""
        return self(*self.tensors(observation, mask)).cpu().numpy()

    @torch.inference_mode()
    def joint_step(
        self, observation: np.ndarray, mask: np.ndarray | None, state: State
    ) -> tuple[np.ndarray, State]:
        """`advance`, for arrays."""
        state = self.initial_state(len(observation)) if state is None else state
        action, after = self.advance(*self.tensors(observation, mask, state))
        return action.cpu().numpy(), None if after is None else after.cpu().numpy()

    def tensors(self, *arrays: np.ndarray | None) -> list[Any]:
        device = self.device
        return [None if each is None else torch.as_tensor(each, device=device) for each in arrays]

    def _by_name(self, spaces: tuple[gym_spaces.Space, ...]) -> gym_spaces.Space:
        names: Any = self.spaces.names
        return (
            spaces[0] if names is None else gym_spaces.Dict(list(zip(names, spaces, strict=True)))
        )
