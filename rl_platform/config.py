"""The settings of a run. Each field's docstring is its entry in the manual."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rl_platform.seeds import MAX_EPISODES

Share = Annotated[float, Field(ge=0, le=1)]
Episodes = Annotated[int, Field(gt=0, le=MAX_EPISODES)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class Wrapper(Section):
    id: str
    """`module:callable`, called with the environment."""
    args: dict[str, JsonValue] = {}
    """Its keyword arguments."""


class EnvSettings(Section):
    normalise: bool = False
    """Standardise observations by running statistics, which are saved in the policy."""


class UserEnvSettings(EnvSettings):
    name: Literal["user"] = "user"
    id: str
    """A Gymnasium id, or `module:callable` that returns a Gymnasium or PettingZoo environment."""
    args: dict[str, JsonValue] = {}
    """Keyword arguments for the environment."""
    wrappers: list[Wrapper] = []
    """Wrappers, innermost first, each with an `id` (`module:callable`) and optional `args`."""
    max_steps: PositiveInt | None = None
    """Truncate episodes here. Replaces a registered limit."""
    native_vector: bool = True
    """Train on the environment's own vector form, if it has one and there are no wrappers."""


class RailSettings(EnvSettings):
    name: Literal["rail"] = "rail"
    scenario: str = "corridor"
    """A shipped scenario's name, or a file."""
    calm: bool = False
    """Turn disturbances off."""
    shaping: bool = True
    """Reward the change in a forecast of the month's result, not deliveries alone."""


class CitySettings(EnvSettings):
    name: Literal["citylearn"] = "citylearn"
    dataset: str = "citylearn_challenge_2022_phase_1"
    """A CityLearn dataset's name, or a folder."""
    district: dict[str, JsonValue] = {}
    """Engine, reward, tariff and held-out data: see the CityLearn page."""
    correction: Share | None = None
    """Learn a correction to self-consumption, of at most this share of a battery's range."""


class NetworkSettings(Section):
    kind: Literal["mlp", "scorer"] = "mlp"
    """`scorer` rates each row of a `[choice, feature]` observation with one small network."""
    hidden: Annotated[list[Annotated[int, Field(gt=0, le=16384)]], Field(min_length=1)] = [64, 64]
    """Widths of the hidden layers."""
    activation: Literal["relu", "tanh"] = "relu"
    """The hidden layers' activation."""
    agents: Literal["shared", "tagged", "separate", "central"] = "shared"
    """One set of weights for all agents; the same, told which agent it is; a set for each; or
    one controller that sees and moves them all."""
    custom: str | None = None
    """`module:callable`, called with an input shape and a number of outputs, for your own
    torch module."""


class AlgorithmSettings(Section):
    gamma: Share = 0.99
    """The discount."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's step size."""
    final_rate_share: Share = 1.0
    """The learning rate falls in a line to this share of itself as the budget is spent."""
    max_gradient_norm: PositiveFloat | None = 10.0
    """Longer gradients are scaled down to this."""
    batch: PositiveInt = 256
    """Steps in each gradient update."""


class ReplaySettings(Section):
    kind: Literal["prioritized", "uniform", "none"] = "uniform"
    """`none` learns from the newest steps alone."""
    capacity: PositiveInt = 100_000
    """Steps kept."""
    priority_exponent: Share = 0.6
    """How strongly errors decide what is drawn (α)."""
    importance_exponent: Share = 0.4
    """How far weights undo that bias (β)."""


class OffPolicySettings(AlgorithmSettings):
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
    """Its floor."""
    decay: Share = 0.9999
    """Multiplies it after each step or episode."""
    per: Literal["step", "episode"] = "step"
    """What the decay counts."""
    ladder: NonNegativeFloat = 0.0
    """Environments explore at rates from ε down to ε to the power 1 + this."""


class DQNSettings(OffPolicySettings):
    name: Literal["dqn"] = "dqn"
    epsilon: EpsilonSettings = EpsilonSettings()
    double: bool = True
    """Choose the next action with the policy network and value it with the target network."""
    dueling: bool = True
    """Learn a state's value apart from the actions' advantages."""
    target_every: PositiveInt | None = 100
    """Updates between copies to the target network; `null` for no target network."""
    loss: Literal["huber", "mse"] = "huber"
    """The loss on each error."""


class ActorCriticSettings(OffPolicySettings):
    target_rate: Share = 0.01
    """How far target networks move towards the trained ones in each update (τ)."""


class SACSettings(ActorCriticSettings):
    name: Literal["sac"] = "sac"
    entropy_weight: NonNegativeFloat = 0.2
    """The first weight of entropy (α)."""
    target_entropy: float | None = -1.0
    """The entropy per action dimension that the weight is tuned to; `null` fixes the weight."""


class MADDPGSettings(ActorCriticSettings):
    name: Literal["maddpg"] = "maddpg"
    noise: NonNegativeFloat = 0.2
    """The deviation of exploration noise, where actions span -1 to 1."""
    saturation_penalty: NonNegativeFloat = 1e-3
    """Keeps actors away from the ends of the range, where their gradient vanishes."""


class PPOSettings(AlgorithmSettings):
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
    initial_deviation: PositiveFloat = 0.6
    """The first deviation of continuous actions, which span -1 to 1."""
    normalise_values: bool = True
    """Train the critic on standardised returns."""


class SyncSettings(Section):
    name: Literal["sync"] = "sync"


class ApexSettings(Section):
    name: Literal["apex"] = "apex"
    queue: Annotated[int, Field(gt=0, le=64)] = 2
    """Fragments that each actor may be ahead of the learner."""


class MergeSettings(Section):
    name: Literal["merge"] = "merge"
    games: PositiveInt = 20
    """Episodes in an order."""
    order_s: PositiveFloat = 10.0
    """Seconds after which a worker returns what it has."""
    orders: PositiveInt | None = None
    """The run ends once this many orders, over all workers, are merged."""
    mode: Literal["rounds", "arrival"] = "rounds"
    """Merge when all workers are back, or as each arrives."""
    staleness_discount: Annotated[float, Field(gt=0, le=1)] = 0.8
    """Multiplies a result's weight for each merge made since its order was given."""


class CollectSettings(Section):
    envs: Annotated[int, Field(gt=0, le=65536)] = 16
    """Environments in all, divided among the actors."""
    fragment: Annotated[int, Field(gt=0, le=65536)] = 32
    """Steps that each takes before the learner gets them."""
    autoreset: bool = True
    """Restart each finished environment at once. Otherwise it waits for its actor's others."""
    processes: Annotated[int, Field(ge=0, le=256)] = 0
    """Subprocesses in which each actor steps its environments; 0 for its own process."""


class StopSettings(Section):
    minutes: PositiveFloat | None = 4.0
    """The budget in minutes of training."""
    steps: PositiveInt | None = None
    """The budget in steps."""
    episodes: PositiveInt | None = None
    """The budget in episodes."""
    target: float | Literal["solved"] | None = None
    """End early once validation is clearly at this return. `solved` is the environment's
    registered threshold, if it has one."""


class EvaluationSettings(Section):
    episodes: Episodes = 100
    """Unseen episodes in the final evaluation."""
    validation_episodes: Episodes = 100
    """Episodes by which the best policy is chosen."""
    every_s: PositiveFloat = 5.0
    """The least time between validations, which are also held to a fifth of the run. With no
    budget in minutes they come at each twentieth of the budget instead, so that runs repeat."""
    max_steps: PositiveInt = 10_000
    """Evaluation cuts off episodes here, unless `env.max_steps` is higher."""


class OutputSettings(Section):
    metrics_every_s: PositiveFloat = 2.0
    """Seconds between rows of metrics."""
    checkpoint_every_s: PositiveFloat = 60.0
    """Seconds between checkpoints."""
    keep_checkpoints: PositiveInt = 2
    """How many are kept."""
    print_episodes: bool = False
    """Print each episode's score."""


class ResourceSettings(Section):
    actor_cpus: NonNegativeFloat | None = None
    """CPUs reserved for each actor. By default the run reserves at most half of those free."""
    learner_cpus: NonNegativeFloat | None = None
    """CPUs reserved for the learner, likewise."""
    actor_gpus: Share = 0.0
    """The share of a GPU on which each actor runs its policy."""
    learner_gpus: Share | None = None
    """The learner's share of a GPU. By default it takes one if one is free."""
    threads: PositiveInt = 1
    """Torch's threads in each process. More pay only for wide networks."""
    dashboard: bool = True
    """Start the dashboard with the embedded cluster."""


class FaultSettings(Section):
    timeout_s: PositiveFloat = 120.0
    """An actor that takes longer over one fragment has hung, and is replaced."""
    tolerated: NonNegativeInt = 2
    """The run ends when an actor errs or hangs more often than this in ten minutes, or is lost
    more often in a row."""


class Settings(Section):
    format_version: Literal[1] = 1
    """The version of this format."""
    env: Annotated[UserEnvSettings | RailSettings | CitySettings, Field(discriminator="name")]
    algorithm: Annotated[
        DQNSettings | PPOSettings | SACSettings | MADDPGSettings, Field(discriminator="name")
    ]
    schedule: Annotated[
        SyncSettings | ApexSettings | MergeSettings, Field(discriminator="name")
    ] = SyncSettings()
    network: NetworkSettings = NetworkSettings()
    collect: CollectSettings = CollectSettings()
    stop: StopSettings = StopSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    output: OutputSettings = OutputSettings()
    resources: ResourceSettings = ResourceSettings()
    faults: FaultSettings = FaultSettings()
    actors: Annotated[int, Field(ge=0, le=4096)] = 0
    """Ray actors that step environments. 0 runs everything in one process, without Ray."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Decides first weights, exploration and training episodes."""
    init_from: str | None = None
    """A run, or a policy file, whose weights training starts from."""

    @property
    def evaluation_steps(self) -> int:
        """Where evaluation cuts off an episode."""
        return max(self.evaluation.max_steps, getattr(self.env, "max_steps", None) or 0)

    @model_validator(mode="before")
    @classmethod
    def _name_the_usual_kinds(cls, data: Any) -> Any:
        for key, name in (("env", "user"), ("schedule", "sync")):
            if isinstance(data, dict) and isinstance(data.get(key), dict):
                data = data | {key: {"name": name} | data[key]}
        return data

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.schedule.name == "apex" and not isinstance(self.algorithm, OffPolicySettings):
            raise ValueError("ppo learns from fresh steps only. Set schedule.name=sync.")
        if self.actors > self.collect.envs:
            raise ValueError(
                f"{self.actors} actors can't share {self.collect.envs} environments. "
                f"Set collect.envs={self.actors} or more."
            )
        orders = self.schedule.orders if isinstance(self.schedule, MergeSettings) else None
        if not (self.stop.minutes or self.stop.steps or self.stop.episodes or orders):
            raise ValueError(
                "the run has no budget. Set stop.minutes, stop.steps or stop.episodes."
            )
        return self
