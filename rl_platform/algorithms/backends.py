"""Chooses the back end: compiled code on a CPU, CUDA graphs on a GPU, or eager torch.

The fast ones apply only to our exact classes, so a subclass or an unknown layer runs eagerly.
"""

from rl_platform.algorithms.anchored_dqn import AnchoredDQN
from rl_platform.algorithms.base import Algorithm
from rl_platform.algorithms.compiled.anchored_dqn import CompiledAnchoredDQN
from rl_platform.algorithms.compiled.context_scorer import CompiledContextScorer
from rl_platform.algorithms.compiled.crossq import CompiledCrossQ
from rl_platform.algorithms.compiled.dqn import CompiledDQN
from rl_platform.algorithms.compiled.inference import CompiledInference
from rl_platform.algorithms.compiled.maddpg import CompiledMADDPG
from rl_platform.algorithms.compiled.mlp_population import MLPPopulation
from rl_platform.algorithms.compiled.networks import is_compilable
from rl_platform.algorithms.compiled.population import CompiledPopulation, is_known
from rl_platform.algorithms.compiled.ppo import CompiledPPO
from rl_platform.algorithms.compiled.sac import CompiledSAC
from rl_platform.algorithms.crossq import CrossQ
from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.explorer import Inference, TorchInference
from rl_platform.algorithms.graphs import GraphedPPO
from rl_platform.algorithms.maddpg import MADDPG
from rl_platform.algorithms.population import Population, TorchPopulation
from rl_platform.algorithms.ppo import PPO
from rl_platform.algorithms.sac import SAC
from rl_platform.policies.policy import Policy

COMPILED: dict[type[Algorithm], type[Algorithm]] = {
    DQN: CompiledDQN,
    PPO: CompiledPPO,
    SAC: CompiledSAC,
    CrossQ: CompiledCrossQ,
    MADDPG: CompiledMADDPG,
}
GRAPHED: dict[type[Algorithm], type[Algorithm]] = {PPO: GraphedPPO}  # off-policy ones need no class


def fastest_algorithm(
    plain: type[Algorithm], policy: Policy, settings: object, learners: int
) -> type[Algorithm]:
    if plain in GRAPHED and can_be_captured(plain, policy, learners):
        return GRAPHED[plain]
    if plain is AnchoredDQN:
        return CompiledAnchoredDQN if CompiledContextScorer.suits(policy) else plain
    has_own_critic = plain in (SAC, CrossQ, MADDPG) or getattr(settings, "central_critic", False)
    if policy.networks.images and has_own_critic:
        return plain
    return COMPILED.get(plain, plain) if can_be_compiled(policy) else plain


def fastest_inference(policy: Policy) -> Inference:
    return CompiledInference(policy) if can_be_compiled(policy) else TorchInference(policy)


def fastest_population(policy: Policy) -> Population:
    if policy.spec.network.compiled and is_known(policy):
        return CompiledPopulation(policy)
    if policy.spec.network.compiled and MLPPopulation.suits(policy):
        return MLPPopulation(policy)
    return TorchPopulation(policy)


def can_be_compiled(policy: Policy) -> bool:
    return (
        policy.spec.network.compiled
        and policy.device.type == "cpu"
        and is_compilable(policy.network)
    )


def can_be_captured(algorithm: type[Algorithm], policy: Policy, learners: int) -> bool:
    """A CUDA graph can't replay arbitrary user code, or an all-reduce between learners."""
    network = policy.spec.network
    is_ours = algorithm in COMPILED and not network.custom and not policy.spec.has_memory
    return network.compiled and policy.device.type == "cuda" and is_ours and learners == 1
