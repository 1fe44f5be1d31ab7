"""MADDPG's update, with its gradients written out."""

import numpy as np

from rl_platform.algorithms.base import Arrays, Metrics
from rl_platform.algorithms.compiled.critic import CompiledCentralCritic
from rl_platform.algorithms.compiled.networks import Inputs, Steps, twin
from rl_platform.algorithms.maddpg import MADDPG, acting_next
from rl_platform.config.learning import MADDPGSettings
from rl_platform.policies.policy import Policy


class CompiledMADDPG(MADDPG):
    def __init__(self, policy: Policy, settings: MADDPGSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        agents = policy.spec.controllers
        self.inputs, self.next_inputs = Inputs(policy), Inputs(policy)
        self.actor = twin(policy.network, self.actor_optimiser.gradients)
        self.valuer = CompiledCentralCritic(self.critic, agents, self.critic_optimiser.gradients)
        self.next_actor = twin(self.target_actor.network, {})
        self.next_valuer = CompiledCentralCritic(self.target_critic.network, agents, {})

    def learn(self, arrays: Arrays) -> tuple[Metrics, np.ndarray]:
        steps, valuer, settings = Steps(arrays), self.valuer, self.settings
        x_tm1 = self.inputs(arrays["observation"])
        x_t = self.next_inputs(arrays["next_observation"])
        acting_t = acting_next(arrays["discount"], arrays.get("next_valid")).ravel()
        then = np.concatenate([x_t, np.tanh(self.next_actor.forward(x_t)) * acting_t])
        td_target = steps.reward + steps.discount * self.next_valuer.forward(then, acting_t)[0]
        as_played = np.concatenate([x_tm1, steps.action * steps.valid])
        errors = valuer.forward(as_played, steps.valid)[0] - td_target
        valuer.backward((2 * errors * steps.share)[None])
        self.critic_optimiser.step(self.rate)

        outputs = self.actor.forward(x_tm1)
        action = np.tanh(outputs)
        revised = np.concatenate([x_tm1, action * steps.valid])
        q = valuer.forward(revised, steps.valid, as_others_see=as_played)[0]
        penalty = settings.saturation_penalty / len(outputs)
        actor_loss = (penalty * (outputs**2).sum(0) - q) @ steps.share
        d_action = valuer.own_slopes()[len(x_tm1) :]
        self.actor.backward(steps.share * (2 * penalty * outputs - d_action * (1 - action**2)))
        self.actor_optimiser.step(self.rate)

        self.target_critic.soft_update(settings.target_rate)
        self.target_actor.soft_update(settings.target_rate)
        self.count_update()
        metrics = {
            "loss": errors**2 @ steps.share,
            "actor_loss": actor_loss,
            "q_mean": steps.unweighted_mean(td_target + errors),
            "gradient_norm": self.critic_optimiser.norm,
        }
        return metrics, steps.largest(errors)
