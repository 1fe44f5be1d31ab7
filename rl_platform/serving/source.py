"""What `rlp serve` was asked to serve, and its later versions."""

import hashlib
import time
from pathlib import Path

import numpy as np

from rl_platform.apps.city.schedule_route import Scheduler, district_to_schedule
from rl_platform.apps.rail.dispatcher import Dispatcher, run_behind
from rl_platform.config.env import CitySettings, EnvSettings, RailSettings
from rl_platform.core.errors import UserError
from rl_platform.policies.networks import CustomNetwork
from rl_platform.policies.policy import Policy
from rl_platform.policies.weights import named_weights
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.storage.locations import is_uri
from rl_platform.runs.trust import trusted_network
from rl_platform.serving.choosing import Choosing
from rl_platform.serving.service import Planner, Service
from rl_platform.tasks.rail.scenarios import open_scenario

REMOTE_PERIOD_S = 30


class Source:
    """A run, a policy file or a named router."""

    def __init__(
        self,
        name: str,
        scenario: str | None = None,
        network: CustomNetwork | None = None,
        trust: bool = False,
    ) -> None:
        self.name, self.run, self._network = name, run_behind(name), network
        self._trust = trust
        self._folder = None  # for a URI, this reference keeps the local copy from being deleted
        if self.run and RunDirectory.find(self.run):
            self._folder = RunDirectory.open(self.run)
        env = self._environment()
        if scenario is None and isinstance(env, RailSettings):
            scenario = env.scenario
        if scenario is None and self.run != name:
            raise UserError(f"--scenario: name the railway that '{name}' is to dispatch.")
        self._scenario = None if scenario is None else open_scenario(scenario)
        self._district = district_to_schedule(env) if isinstance(env, CitySettings) else None
        self._stamp: object = None

    def load(self) -> Service:
        self._stamp = self._current_stamp()
        if self.run is None:
            return Service(self.name, None, self._planners(None))
        saved = SavedPolicy.load(self.run)
        if saved.spec.network.custom and not self._network:
            self._network = trusted_network(self.run, self._trust)
        policy, digest = saved.build(self._network), hashlib.sha256()
        for weights in named_weights(policy).values():
            if np.isnan(weights).any():
                raise UserError(f"{self.run}: the policy's weights hold NaN.")
            digest.update(weights.tobytes())
        return Service(f"{saved.steps}-{digest.hexdigest()[:8]}", policy, self._planners(policy))

    def successor(self, current: Service) -> Service | None:
        """The service for a newly saved policy, if any. A bad file raises UserError once."""
        if self._stamp == self._current_stamp():
            return None
        new = self.load()
        assert current.acting
        assert new.acting
        old_policy, new_policy = current.acting.policy, new.acting.policy
        memories = {
            getattr(each.initial_state(), "shape", None) for each in (old_policy, new_policy)
        }
        if (why := old_policy.spaces.difference(new_policy.spaces)) or len(memories) > 1:
            raise UserError(
                f"{self.run}: the new policy takes other requests than the old: "
                f"{why or 'its memory has another size'}."
            )
        return None if new.version == current.version else new

    def is_awaited(self) -> bool:
        """Whether a run is in training, and has yet to save a policy."""
        if self._folder is None or self.run is None:
            return False
        folder = RunDirectory.open(self.run)
        return folder.record()["state"] == "running" and not folder.best_policy.exists()

    def _environment(self) -> EnvSettings | None:
        if self._folder is None:
            return None
        return self._folder.with_kept_inputs(self._folder.settings()).env

    def _planners(self, policy: Policy | None) -> dict[str, Planner]:
        if self._scenario is not None:
            return {"dispatch": Dispatcher(self._scenario, self.name, policy)}
        if policy and policy.spec.candidate_features:
            return {"choose": Choosing(policy)}
        if self._district and policy:
            return {"schedule": Scheduler(*self._district, policy)}
        return {}

    def _current_stamp(self) -> object:
        """A value that changes whenever the policy's file may have changed."""
        if self.run is None or is_uri(self.run):
            return time.monotonic() // REMOTE_PERIOD_S
        path = self._folder.best_policy if self._folder else Path(self.run).expanduser()
        try:
            found = path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns
