"""DQN with memory, from stored states and a burn-in (Kapturowski et al., 2019)."""

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.base import Arrays, Batch, Metrics
from rl_platform.algorithms.dqn import DQN, q_target
from rl_platform.policies.gru import History
from rl_platform.policies.networks import Network


class RecurrentDQN(DQN):
    supports_memory = True

    def learn(self, arrays: Arrays) -> tuple[Metrics, np.ndarray]:
        """From the windows of a `SequenceReplay`."""
        window = {name: self.tensor(array) for name, array in arrays.items()}
        x, now, then = self.policy.features(window["observation"]), window["now"], window["then"]
        history, mask = History(window["state"], window["carried"]), window.get("mask")

        q_all = self.policy.head(self._unroll(self.policy.network, x, history), mask)
        with torch.no_grad():
            q_t = q_all
            if self.target:
                q_t = self.policy.head(self.target.network(x, history), mask)
            chooser = q_all if self.settings.double else q_t
            target = q_target(window["reward"], window["discount"], q_t[then], chooser[then])
        steps = {name: window[name] for name in ("action", "reward", "discount", "valid", "weight")}
        batch = Batch(observation=x[now], next_observation=x[then], **steps)
        metrics, errors = self.regress(batch, q_all[now], target)
        return metrics, (errors * batch.valid).abs().amax(dim=1).cpu().numpy()

    def _unroll(self, network: nn.Module, x: Tensor, history: History) -> Tensor:
        """No gradient flows into the burn-in, whose outputs are left as zeros."""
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
