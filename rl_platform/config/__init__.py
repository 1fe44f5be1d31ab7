"""The settings of a run. Each field's docstring is its entry in the manual."""

import sys
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from rl_platform.config.env import CitySettings, RailSettings, SimulatorSettings, UserEnvSettings
from rl_platform.config.learning import (
    CrossQSettings,
    DQNSettings,
    ESSettings,
    ImproveSettings,
    MADDPGSettings,
    NetworkSettings,
    OwnOffPolicySettings,
    OwnOnPolicySettings,
    PPOSettings,
    SACSettings,
)
from rl_platform.config.operation import (
    ApexSettings,
    CollectSettings,
    EvaluationSettings,
    EvolutionSettings,
    FaultSettings,
    MergeSettings,
    OutputSettings,
    ResourceSettings,
    RolloutsSettings,
    StopSettings,
    SyncSettings,
)
from rl_platform.config.rllib import RLlibSettings
from rl_platform.config.section import Section
from rl_platform.config.sizing import sized


class Settings(Section):
    format_version: Literal[1, 2] = 2
    """The version of this format."""
    env: Annotated[
        UserEnvSettings | SimulatorSettings | RailSettings | CitySettings,
        Field(discriminator="name"),
    ]
    algorithm: Annotated[
        DQNSettings
        | PPOSettings
        | SACSettings
        | CrossQSettings
        | MADDPGSettings
        | ESSettings
        | ImproveSettings
        | OwnOffPolicySettings
        | OwnOnPolicySettings
        | RLlibSettings,
        Field(discriminator="name"),
    ]
    schedule: Annotated[
        SyncSettings | ApexSettings | MergeSettings | EvolutionSettings | RolloutsSettings,
        Field(discriminator="name"),
    ] = SyncSettings()
    network: NetworkSettings = NetworkSettings()
    collect: CollectSettings = CollectSettings()
    stop: StopSettings = StopSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    output: OutputSettings = OutputSettings()
    resources: ResourceSettings = ResourceSettings()
    faults: FaultSettings = FaultSettings()
    actors: Annotated[int, Field(ge=0, le=4096)] = 0
    """Ray actors that step environments. 0 runs everything in one process, without Ray. `auto` is
    one for each free core, as long as each gets 32 environments."""
    learners: Annotated[int, Field(gt=0, le=1024)] = 1
    """Ray actors that share every update, each with a shard of the replay or the rollout. More
    than one also makes `actors` at least 1. `auto` is one for two actors, up to 4."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Decides first weights, exploration and training episodes."""
    init_from: str | None = None
    """A run, or a policy file, whose weights training starts from."""

    @property
    def evaluation_steps(self) -> int | None:
        """The step limit of an evaluation episode. None for a user's environment with no limit."""
        if not isinstance(self.env, UserEnvSettings):  # a built-in task's episodes always end
            return self.evaluation.max_steps or sys.maxsize
        return max(self.evaluation.max_steps or 0, self.env.max_steps or 0) or None

    @property
    def population(self) -> int:
        """The number of perturbed policies in a generation of evolution strategies."""
        return 2 * (getattr(self.algorithm, "pairs", None) or max(2, self.collect.envs // 2))

    @property
    def cost_limit(self) -> float | None:
        return getattr(self.algorithm, "cost_limit", None)

    @model_validator(mode="before")
    @classmethod
    def _name_the_usual_kinds(cls, data: Any) -> Any:
        for key, name in (("env", "user"), ("schedule", "sync")):
            if isinstance(data, dict) and isinstance(data.get(key), dict):
                kind = "simulator" if "simulator" in data[key] else name
                data = data | {key: {"name": kind} | data[key]}
        return data

    @model_validator(mode="before")
    @classmethod
    def _give_a_simulator_its_network(cls, data: Any) -> Any:
        env, network = (
            (data.get("env"), data.get("network", {})) if isinstance(data, dict) else ({}, {})
        )
        if not (isinstance(env, dict) and "simulator" in env and isinstance(network, dict)):
            return data
        rowwise = {"kind": "scorer", "scorer": "rowwise"}
        return data | {"network": rowwise | network}

    @model_validator(mode="before")
    @classmethod
    def _give_es_and_improve_their_schedules(cls, data: Any) -> Any:
        algorithm = data.get("algorithm") if isinstance(data, dict) else None
        if not isinstance(algorithm, dict):
            return data
        if algorithm.get("name") == "improve":  # the schedule follows the method
            evolves = algorithm.get("method") == "evolution"
            return data | {"schedule": {"name": "evolution" if evolves else "rollouts"}}
        return {"schedule": {"name": "evolution"}} | data if algorithm.get("name") == "es" else data

    @model_validator(mode="before")
    @classmethod
    def _size_the_workers(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = sized(data)
        needs_ray = data.get("learners", 1) != 1
        return data | {"actors": 1} if needs_ray and not data.get("actors") else data

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        name, is_on_policy = self.algorithm.name, self.algorithm.kind == "on-policy"
        if is_on_policy and self.schedule.name == "apex":
            raise ValueError(f"{name} learns from fresh steps only. Set schedule.name=sync.")
        if is_on_policy and self.collect.envs * self.collect.fragment < 8:
            raise ValueError(f"{name} compares a round's steps. Set collect.fragment=64 or more.")
        if name != "improve" and self.schedule.name == "rollouts":
            raise ValueError("only improve has the rollouts schedule. Leave schedule.name out.")
        if name != "improve" and (name == "es") != (self.schedule.name == "evolution"):
            raise ValueError("es and the evolution schedule go together. Leave schedule.name out.")
        if self.algorithm.kind == "evolutionary" and self.actors > self.population:
            raise ValueError(
                f"{self.actors} actors can't share a generation of {self.population}. "
                f"Set algorithm.pairs={self.actors} or more."
            )
        if self.actors > self.collect.envs:
            raise ValueError(
                f"{self.actors} actors can't share {self.collect.envs} environments. "
                f"Set collect.envs={self.actors} or more."
            )
        if self.env.name == "simulator":
            self._require_parts_to_suit_a_simulator()
        if self.learners > 1:
            self._require_work_for_learners()
        orders = self.schedule.orders if isinstance(self.schedule, MergeSettings) else None
        if not (self.stop.minutes or self.stop.steps or self.stop.episodes or orders):
            raise ValueError(
                "the run has no budget. Set stop.minutes, stop.steps or stop.episodes."
            )
        return self

    def _require_parts_to_suit_a_simulator(self) -> None:
        network = self.network
        if (network.kind, network.scorer, network.custom) != ("scorer", "rowwise", None):
            raise ValueError(
                "a simulator's candidates vary in number, so each is rated alone. Leave out "
                "network.kind, network.scorer and network.custom."
            )
        if self.evaluation.max_steps:
            raise ValueError(
                "a simulator's total comes at its end. Leave out evaluation.max_steps."
            )

    def _require_work_for_learners(self) -> None:
        if self.schedule.name not in ("sync", "apex") or self.algorithm.kind == "rllib":
            raise ValueError(
                "learners: only the sync and apex schedules of our own algorithms have several. "
                "Leave it at 1, and raise 'actors'."
            )
        batch = getattr(self.algorithm, "batch", 0)
        for key, size in (("collect.envs", self.collect.envs), ("algorithm.batch", batch)):
            if size < self.learners:
                raise ValueError(
                    f"{self.learners} learners can't share {key}={size}. "
                    f"Set {key}={self.learners} or more."
                )
