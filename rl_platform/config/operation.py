"""Settings that say how a run is carried out."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from rl_platform.config.labels import LabelSelector
from rl_platform.config.section import Section, Share
from rl_platform.core.seeds import MAX_EPISODES

Episodes = Annotated[int, Field(gt=0, le=MAX_EPISODES)]


class SyncSettings(Section):
    name: Literal["sync"] = "sync"


class ApexSettings(Section):
    name: Literal["apex"] = "apex"
    queue: Annotated[int, Field(gt=0, le=64)] = 2
    """The most fragments that each actor may have in flight to the learner."""


class EvolutionSettings(Section):
    name: Literal["evolution"] = "evolution"


class RolloutsSettings(Section):
    name: Literal["rollouts"] = "rollouts"


class MergeSettings(Section):
    name: Literal["merge"] = "merge"
    games: PositiveInt = 20
    """Episodes in an order, which is one request to a worker to train the merged model."""
    order_s: PositiveFloat = 10.0
    """Seconds after which a worker returns its model, even with episodes left to play."""
    orders: PositiveInt | None = None
    """The run ends once this many orders, over all workers, are merged."""
    mode: Literal["rounds", "arrival"] = "rounds"
    """Merge in `rounds`, when all workers are back, or on each `arrival`."""
    staleness_discount: Annotated[float, Field(gt=0, le=1)] = 0.8
    """Multiplies a result's weight for each merge made since its order was given."""


class CollectSettings(Section):
    envs: Annotated[int, Field(gt=0, le=65536)] = 16
    """Environments in all, divided among the actors. `auto` is 64 for each (128 for `es` and
    `improve`), and at least 128."""
    fragment: Annotated[int, Field(gt=0, le=65536)] = 32
    """Steps that each environment takes before its experience is sent to the learner."""
    autoreset: bool = True
    """Restart each finished environment at once. Otherwise it waits for the rest, as in evaluation,
    where short episodes would count too often."""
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
    """Episodes by which the best policy is chosen. A slow simulator plays fewer."""
    validation_share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The largest share of a run that validation takes, beside a few episodes at its end. With no
    budget in minutes it is counted in steps, so that runs repeat. 1 lifts the limit."""
    greedy: bool = False
    """Always take the most likely action. Otherwise, in your own environment, PPO, SAC and CrossQ
    sample actions if that is clearly better in validation."""
    every_s: PositiveFloat = 5.0
    """The least time between validations. With no budget in minutes, they are at least a
    twentieth of the budget apart instead."""
    max_steps: PositiveInt | None = None
    """Evaluation cuts off episodes here, unless `env.max_steps` is higher. With neither, an episode
    that passes 250,000 steps is an error."""


class OutputSettings(Section):
    metrics_every_s: PositiveFloat = 2.0
    """Seconds between rows of metrics."""
    checkpoint_every_s: PositiveFloat = 60.0
    """Seconds between checkpoints."""
    keep_checkpoints: PositiveInt = 2
    """How many are kept."""
    print_episodes: bool = False
    """Print each episode's score."""
    mlflow: bool = False
    """Also log to the MLflow store that `MLFLOW_TRACKING_URI` names. Needs the `mlflow` extra."""


class ResourceSettings(Section):
    actor_cpus: NonNegativeFloat | None = None
    """CPUs reserved for each actor. By default the run reserves at most half of those free."""
    learner_cpus: NonNegativeFloat | None = None
    """CPUs reserved for each learner, likewise."""
    actor_gpus: Share = 0.0
    """The share of a GPU on which each actor runs its policy."""
    learner_gpus: Share | None = None
    """Each learner's share of a GPU. By default it takes a free one if its network is large."""
    actor_labels: LabelSelector = {}
    """Ray node labels that an actor's node must have, such as `{ray.io/market-type: spot}`."""
    learner_labels: LabelSelector = {}
    """Likewise for the learners and the validator."""
    threads: PositiveInt = 1
    """Torch's threads in each process. More help only with wide networks."""
    dashboard: bool = True
    """Start the embedded cluster's dashboard, 15 seconds into the run. For a sweep, the default is
    `false`."""


class FaultSettings(Section):
    timeout_s: PositiveFloat = 120.0
    """An actor or learner that makes no step or update for this long has hung, and is replaced."""
    tolerated: NonNegativeInt = 2
    """The run ends when an actor errs or hangs more often than this in ten minutes, or is lost
    more than three times as often in a row."""
