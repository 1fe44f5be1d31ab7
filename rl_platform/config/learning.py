"""Settings that say what learns, and how."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rl_platform.config.section import Section, Share

Kind = Literal["on-policy", "off-policy", "evolutionary"]
Widths = Annotated[list[Annotated[int, Field(gt=0, le=16384)]], Field(min_length=1)]

UNUSED_WITH_ANCHOR = ("n_step", "persistence", "epsilon", "double", "trace", "target_every", "loss")


class NetworkSettings(Section):
    kind: Literal["mlp", "scorer", "cnn"] = "mlp"
    """`mlp` is fully connected, and `cnn` puts convolutions before it. A `scorer` rates each row of
    a `[choice, feature]` observation with one small network."""
    scorer: Literal["pooled", "skip", "context", "rowwise"] = "pooled"
    """A `pooled` scorer also sees the mean of all rows. `skip` adds a linear term instead, and has
    far fewer weights. `context` has both. `rowwise` is `skip` for any number of rows, as simulators
    need."""
    memory: Literal["none", "gru"] = "none"
    """`gru` adds a recurrent core, as wide as the last hidden layer, for PPO and DQN."""
    hidden: Widths = [64, 64]
    """Widths of the hidden layers."""
    activation: Literal["relu", "tanh"] = "relu"
    """The hidden layers' activation."""
    agents: Literal["shared", "tagged", "separate", "central"] = "shared"
    """Agents have `shared` weights, or `separate` ones. `tagged` shares them but tells each agent
    which it is, and a `central` controller moves all agents."""
    custom: str | None = None
    """`module:callable`, called with an input shape and a number of outputs, for your own
    torch module."""
    compiled: bool = True
    """Run our own networks as compiled code, or as CUDA graphs. `false` uses eager torch."""

    @property
    def has_cnn(self) -> bool:
        return self.kind == "cnn" and not self.custom


class AlgorithmSettings(Section):
    kind: ClassVar[Kind]
    gamma: Share = 0.99
    """The discount."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's step size."""
    final_rate_share: Share = 1.0
    """The learning rate falls linearly to this share of itself as the budget is spent."""
    max_gradient_norm: PositiveFloat | None = 10.0
    """Longer gradients are scaled down to this."""
    batch: PositiveInt = 256
    """Steps in each gradient update."""
    custom: str | None = None
    """`module:class`, your own subclass of the algorithm that `name` names."""


class ReplaySettings(Section):
    kind: Literal["prioritized", "uniform", "none"] = "uniform"
    """`none` learns from the newest steps alone."""
    capacity: PositiveInt = 100_000
    """Steps kept. With `anchor`, it counts the samples that wait to be mixed with later ones."""
    priority_exponent: Share = 0.6
    """How strongly errors decide what is drawn (α)."""
    importance_exponent: Share = 0.4
    """How far weights undo that bias (β)."""


class OffPolicySettings(AlgorithmSettings):
    kind: ClassVar[Kind] = "off-policy"
    replay: ReplaySettings = ReplaySettings()
    n_step: Annotated[int, Field(gt=0, le=1000)] = 1
    """Rewards summed before bootstrapping."""
    samples_per_insert: PositiveFloat = 32
    """Steps learned from for each step collected, whatever the number of actors."""
    warm_up: NonNegativeInt = 1000
    """Steps collected before the first update."""
    reward_scale: PositiveFloat = 1.0
    """Multiplies rewards for learning. Reported returns are not scaled."""
    persistence: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The chance that exploration's noise is held for another step, which explores further."""


class EpsilonSettings(Section):
    start: Share = 1.0
    """The first chance of a random action."""
    end: Share = 0.05
    """The lowest that this chance falls to."""
    decay: Share = 0.9999
    """Multiplies the chance after each step or episode."""
    per: Literal["step", "episode"] = "step"
    """What the decay counts."""
    ladder: NonNegativeFloat = 0.0
    """Environments explore at rates from ε down to ε to the power 1 + this."""
    temperature: PositiveFloat | None = None
    """Explore by a softmax of Q over this, so that near ties are tried most, and measure dueling
    advantages from that softmax's mean. `null` treats all allowed actions alike."""


class SequenceSettings(Section):
    length: Annotated[int, Field(gt=0, le=1000)] = 16
    """With memory, the steps in each replayed sequence that are learned from."""
    burn_in: Annotated[int, Field(ge=0, le=1000)] = 8
    """The steps before them, which only refresh the state that was stored while acting."""


class AnchorSettings(Section):
    horizon: PositiveFloat = 20.0
    """Returns look this many steps ahead, 1 / (1 - λ), or on a railway this many for each train."""
    temperature: PositiveFloat = 0.3
    """Actions are drawn from a softmax of their scores over this (T)."""
    candidates: Annotated[int, Field(gt=1)] = 4
    """How many of the best actions that softmax covers."""
    strength: PositiveFloat = 0.05
    """How firmly scores are held to those that acted (τ), in deviations of the advantage."""
    entropy_weight: NonNegativeFloat = 0.01
    """The first bonus for entropy (β), in the same unit. It falls to 0 as the budget is spent."""
    plays: PositiveInt = 1
    """Environments that play each episode's seed, so that its luck can be subtracted."""
    batch_growth: PositiveInt = 1
    """The batch doubles after 256, 512, 1,024... updates, up to this many times `batch`."""
    critic_every: PositiveInt = 8
    """The critic learns from one in this many steps, in batches of half the size."""


class DQNSettings(OffPolicySettings):
    name: Literal["dqn"] = "dqn"
    anchor: AnchorSettings | None = None
    epsilon: EpsilonSettings = EpsilonSettings()
    sequence: SequenceSettings = SequenceSettings()
    double: bool = True
    """Choose the next action with the policy network and value it with the target network."""
    dueling: bool = True
    """Learn a state's value apart from the actions' advantages."""
    trace: Share | None = None
    """The λ of Q(λ), which blends returns of 1 to `n_step` steps and takes out exploration's cost.
    `null` gives plain n-step returns."""
    target_every: PositiveInt | None = 100
    """Updates between copies to the target network; `null` for no target network."""
    loss: Literal["huber", "mse"] = "huber"
    """The loss on each error."""

    @property
    def unused(self) -> list[str]:
        """The settings that differ from their defaults, though `anchor` leaves them no effect."""
        keys, usual = UNUSED_WITH_ANCHOR if self.anchor else (), DQNSettings()
        return [key for key in keys if getattr(self, key) != getattr(usual, key)]

    @model_validator(mode="after")
    def _anchor_has_no_hooks(self) -> Self:
        if self.anchor and self.custom:
            raise ValueError("custom can't extend anchored Q-learning. Set algorithm.anchor=null.")
        return self


class ActorCriticSettings(OffPolicySettings):
    target_rate: Share = 0.01
    """How far target networks move towards the trained ones in each update (τ)."""


class EntropySettings(OffPolicySettings):
    entropy_weight: NonNegativeFloat = 0.2
    """The first weight of entropy (α)."""
    target_entropy: float | None = -1.0
    """The entropy per action dimension that the weight is tuned to; `null` fixes the weight."""


class SACSettings(EntropySettings, ActorCriticSettings):
    name: Literal["sac"] = "sac"


class CrossQSettings(EntropySettings):
    name: Literal["crossq"] = "crossq"
    critic_hidden: Widths = [256, 256]
    """Widths of the critics' hidden layers. `network.hidden` is the actor's."""
    policy_delay: PositiveInt = 3
    """Updates of the critics for each update of the actor."""
    renormalise_after: NonNegativeInt = 100_000
    """Updates with plain batch normalisation, before batch renormalisation takes over."""


class MADDPGSettings(ActorCriticSettings):
    name: Literal["maddpg"] = "maddpg"
    noise: NonNegativeFloat = 0.2
    """The deviation of exploration noise, where actions span -1 to 1."""
    saturation_penalty: NonNegativeFloat = 1e-3
    """Keeps actors away from the ends of the range, where their gradient vanishes."""


class OwnOffPolicySettings(OffPolicySettings):
    name: Literal["off-policy"] = "off-policy"
    custom: str
    """`module:class`, your own subclass of `OffPolicy`."""
    args: dict[str, JsonValue] = {}
    """Your algorithm's own settings."""


class OnPolicySettings(AlgorithmSettings):
    kind: ClassVar[Kind] = "on-policy"


class OwnOnPolicySettings(OnPolicySettings):
    name: Literal["on-policy"] = "on-policy"
    custom: str
    """`module:class`, your own subclass of `OnPolicy`."""
    args: dict[str, JsonValue] = {}
    """Your algorithm's own settings."""


class PPOSettings(OnPolicySettings):
    name: Literal["ppo"] = "ppo"
    central_critic: bool = False
    """Let each agent's critic see all agents, which makes it MAPPO."""
    epochs: PositiveInt = 4
    """Passes over each round of experience."""
    gae_lambda: Share = 0.95
    """Generalised advantage estimation's λ."""
    clip: PositiveFloat = 0.2
    """How far an action's probability ratio may move from 1 and still gain."""
    entropy_weight: NonNegativeFloat = 0.0
    """The bonus for entropy."""
    continuous_entropy: bool = True
    """Whether that bonus also applies to continuous actions, whose noise it can widen without
    limit. The presets that have a bonus set this to `false`."""
    initial_deviation: PositiveFloat = 0.6
    """The first deviation of continuous actions, which span -1 to 1."""
    normalise_values: bool = True
    """Train the critic on standardised returns."""
    cost_limit: NonNegativeFloat | None = None
    """Keep the mean constraint cost of a step under this, which makes it Lagrangian PPO. In a
    district, that is the share of steps that may break a limit."""
    multiplier_rate: PositiveFloat = 0.1
    """How fast the price of that cost follows its excess over the limit, in each round."""


class ESSettings(Section):
    kind: ClassVar[Kind] = "evolutionary"
    name: Literal["es"] = "es"
    pairs: Annotated[int, Field(gt=1, le=65536)] | None = 32
    """Pairs of opposite perturbations in a generation; `null` for half of `collect.envs`."""
    noise: PositiveFloat = 0.3
    """The deviation of a perturbation, times the root of its layer's fan-in."""
    learning_rate: PositiveFloat = 0.3
    """The step size, in deviations of the noise."""
    final_rate_share: Share = 0.0
    """The learning rate falls linearly to this share of itself as the budget is spent."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """The share of each step that carries on into the next."""


class ImproveSettings(Section):
    kind: ClassVar[Kind] = "evolutionary"  # like es, it searches for a greedy policy with no critic
    name: Literal["improve"] = "improve"
    method: Literal["auto", "rollouts", "evolution"] = "auto"
    """`auto` takes `rollouts` if the environment can be copied, and otherwise `evolution`."""
    chooses_network: bool = True
    """Choose the `network` settings that you left at their defaults."""
    learning_rate: PositiveFloat | None = None
    """`null` is 0.003 for rollouts (0.03 with a scorer), and 0.2 deviations of the noise for
    evolution."""
    final_rate_share: Share = 0.0
    """As for `es`."""
    max_gradient_norm: PositiveFloat | None = 10.0
    """Rollouts: longer gradients are scaled down to this."""
    batch: Annotated[int, Field(gt=1)] = 256
    """Rollouts: the states tried for each update, or fewer if they take over 2% of the budget."""
    candidates: Annotated[int, Field(gt=1, le=64)] = 4
    """Rollouts: the most actions tried at a state."""
    horizon: PositiveInt | None = None
    """Rollouts: the most steps in each. `null` measures how long an action matters, up to 1,024."""
    logit_penalty: NonNegativeFloat = 0.004
    """Rollouts: keeps the policy from becoming certain too soon."""
    pairs: Annotated[int, Field(gt=1, le=65536)] | None = None
    """Evolution: as for `es`. `null` is 16, or four for each actor."""
    noise: PositiveFloat = 1.0
    """Evolution: the deviation of a perturbation, in `noise_unit`."""
    noise_unit: PositiveFloat | None = None
    """Evolution: `null` measures the `es` noise that changes 15% of the start's decisions."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """Evolution: as for `es`."""
