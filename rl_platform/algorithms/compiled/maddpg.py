"""MADDPG's update, with hand-written gradients."""

import numpy as np

from rl_platform.algorithms.base import Arrays, Metrics
from rl_platform.algorithms.compiled.critic import CompiledCentralCritic
from rl_platform.algorithms.compiled.networks import FlatBatch, Inputs, compile_network
from rl_platform.algorithms.maddpg import MADDPG, acting_next
from rl_platform.config.learning import MADDPGSettings
from rl_platform.policies.policy import Policy


class CompiledMADDPG(MADDPG):
    def __init__(self, policy: Policy, settings: MADDPGSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        agents = policy.spec.controllers
        self.inputs, self.next_inputs = Inputs(policy), Inputs(policy)
        self.actor = compile_network(policy.network, self.actor_optimiser.gradients)
        self.compiled_critic = CompiledCentralCritic(
            self.critic, agents, self.critic_optimiser.gradients
        )
        self.compiled_target_actor = compile_network(self.target_actor.network, {})
        self.compiled_target_critic = CompiledCentralCritic(self.target_critic.network, agents, {})

    def learn(self, arrays: Arrays) -> tuple[Metrics, np.ndarray]:
        steps, critic, settings = FlatBatch(arrays), self.compiled_critic, self.settings
        x_tm1 = self.inputs(arrays["observation"])
        x_t = self.next_inputs(arrays["next_observation"])
        acting_t = acting_next(arrays["discount"], arrays.get("next_valid")).ravel()
        a_t = np.tanh(self.compiled_target_actor.forward(x_t)) * acting_t
        q_t = self.compiled_target_critic.forward(np.concatenate([x_t, a_t]), acting_t)[0]
        td_target = steps.reward + steps.discount * q_t
        replayed = np.concatenate([x_tm1, steps.action * steps.valid])
        errors = critic.forward(replayed, steps.valid)[0] - td_target
        critic.backward((2 * errors * steps.share)[None])
        self.critic_optimiser.step(self.rate)

        outputs = self.actor.forward(x_tm1)
        action = np.tanh(outputs)
        proposed = np.concatenate([x_tm1, action * steps.valid])
        q = critic.forward(proposed, steps.valid, as_others_see=replayed)[0]
        penalty = settings.saturation_penalty / len(outputs)
        actor_loss = (penalty * (outputs**2).sum(0) - q) @ steps.share
        d_action = critic.own_input_gradient()[len(x_tm1) :]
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
        return metrics, steps.largest_per_step(errors)
