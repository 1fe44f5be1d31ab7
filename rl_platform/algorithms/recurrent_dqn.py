"""DQN with memory, from stored states and a burn-in (Kapturowski et al., 2019)."""

from typing import Any

import torch
from torch import Tensor, nn

from rl_platform.algorithms.base import Arrays, Metrics
from rl_platform.algorithms.dqn import DQN
from rl_platform.core.errors import UserError
from rl_platform.experience.replay import STEP_COLUMNS
from rl_platform.policies.gru import History
from rl_platform.policies.networks import Network


class RecurrentDQN(DQN):
    """DQN's own target and loss, with Q-values taken from networks unrolled over sequences."""

    supports_memory = True

    def learn(self, arrays: Arrays) -> tuple[Metrics, Any]:
        """Learn from the windows of a `SequenceReplay`, as a batch of their steps."""
        window = {name: self.tensor(array) for name, array in arrays.items()}
        self._features = self.policy.features(window["observation"])
        self._history = History(window["state"], window["carried"])
        self._unrolled: dict[tuple[nn.Module, int], Tensor] = {}
        self._rows: list[tuple[Tensor, Tensor]] = []  # observations, and their rows in the window

        steps = {name: arrays[name] for name in (*STEP_COLUMNS, "weight")}
        for prefix, rows in (("", window["now"]), ("next_", window["then"])):
            steps[f"{prefix}observation"] = observation = window["observation"][rows]
            self._rows.append((observation, rows))
            if "mask" in window:
                steps[f"{prefix}mask"] = window["mask"][rows]
        return super().learn(steps)

    def _run(self, network: nn.Module, observation: Tensor, mask: Tensor | None) -> Tensor:
        """A network's outputs for these steps. It is unrolled once per update, and cached."""
        rows = next((rows for known, rows in self._rows if known is observation), None)
        if rows is None:
            raise UserError(
                "algorithm.custom: with network.memory, q_values takes only batch.observation or "
                "batch.next_observation, unchanged, since only those have a history."
            )
        if (key := (network, self.updates)) not in self._unrolled:
            is_online = network is self.policy.network
            with torch.set_grad_enabled(is_online):
                inputs = self._features, self._history
                outputs = self._unroll(network, *inputs) if is_online else network(*inputs)
            self._unrolled[key] = outputs
        return self._unrolled[key][rows]

    def _unroll(self, network: nn.Module, x: Tensor, history: History) -> Tensor:
        """Unroll with no gradient through the burn-in steps, whose outputs are left as zeros."""
        assert isinstance(network, Network)
        assert network.core
        steps = self.settings.sequence.burn_in
        if not steps:
            return network(x, history)
        batch, (state, carried) = history.carried.shape[1], history
        with torch.no_grad():
            early = History(state[:steps], carried[:steps])
            warmed = network.core.unroll(network.encoder(x[: steps * batch]), early)[-batch:]
            first = torch.where(carried[steps].unsqueeze(-1), warmed, state[steps])
        later = History(torch.cat([first[None], state[steps + 1 :]]), carried[steps:])
        outputs = network(x[steps * batch :], later)
        return torch.cat([outputs.new_zeros(steps * batch, *outputs.shape[1:]), outputs])
