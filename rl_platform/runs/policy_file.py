"""A saved policy: its spec, every network of the learner, and its validation score."""

from pathlib import Path
from typing import NamedTuple

from rl_platform.core.errors import UserError
from rl_platform.core.intervals import Estimate
from rl_platform.policies.networks import CustomNetwork
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.weights import NamedWeights, load_weights
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.files import load_tree, save_tree
from rl_platform.runs.storage.locations import is_uri


class SavedPolicy(NamedTuple):
    spec: PolicySpec
    networks: NamedWeights
    steps: int
    validation: Estimate | None = None
    returns: tuple[float, ...] = ()  # of each validation episode, for comparing others with it

    def save(self, path: Path) -> None:
        tree = self._asdict()
        save_tree(path, "policy", {"blueprint": tree.pop("spec").model_dump()} | tree)

    @classmethod
    def load(cls, run: str | Path) -> "SavedPolicy":
        """Load a policy file, or a run's best policy."""
        copy = RunDirectory.open(run) if is_uri(run) else None  # deleted when this is released
        path = copy.path if copy else Path(run).expanduser()
        path = path / "policy.safetensors" if path.is_dir() else path
        if not path.is_file():
            if RunDirectory.find(path.parent):
                RunDirectory(path.parent).require_saved_weights()
            raise UserError(f"{run}: there is no policy here. Name a run's folder or policy file.")
        tree = load_tree(path, "policy")
        try:
            spec, score = PolicySpec.model_validate(tree["blueprint"]), tree["validation"]
            score, returns = score and Estimate(*score), tuple(tree.get("returns", ()))
            return cls(spec, tree["networks"], tree["steps"], score, returns)
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{path}: the policy's description is damaged.") from error

    def build(self, network: CustomNetwork | None = None) -> Policy:
        if (custom := self.spec.network.custom) and network is None:
            raise UserError(
                f"This policy has a network of your own, '{custom}', and a saved file runs no "
                "code. Pass it as network= (--network), or allow its import with trust=True "
                "(--trust)."
            )
        policy = Policy(self.spec, network if custom else None)
        try:
            load_weights(policy, self.networks, prefix="policy.")
        except (KeyError, RuntimeError) as error:
            raise UserError(f"The saved weights don't fit the network: {error}") from error
        return policy.eval().requires_grad_(False)
