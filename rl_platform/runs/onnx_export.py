"""A policy as an ONNX model, with its normaliser, mask and action scaling inside."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from gymnasium.spaces import Discrete, MultiDiscrete
from torch import Tensor, nn

from rl_platform.errors import RunError, require_extra
from rl_platform.models.policy import Policy
from rl_platform.runs.files import replacing

CHECKED_OBSERVATIONS = 256


class _Exported(nn.Module):
    """A lone agent has no agent axis, and its action has the shape and values of its space."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy, self.alone = policy, policy.spaces.names is None
        space = policy.spaces.actions[0]
        self.action_shape = space.shape or ()
        counted = isinstance(space, Discrete | MultiDiscrete)
        self.start = torch.tensor(space.start) if counted else None  # type: ignore[attr-defined]

    def forward(self, observation: Tensor, mask: Tensor | None = None) -> Tensor:
        if not self.alone:
            return self.policy(observation, mask)
        action = self.policy(observation.unsqueeze(1), None if mask is None else mask.unsqueeze(1))
        action = action.reshape(-1, *self.action_shape)
        return action if self.start is None else action + self.start


def export_onnx(policy: Policy, path: Path) -> None:
    """Writes the file only if onnxruntime gives the policy's own actions."""
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    model, inputs = _Exported(policy).eval(), _sample_inputs(policy)
    tensors = tuple(map(torch.from_numpy, inputs.values()))
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of torch's own internals, which a user can't act on
        program = torch.onnx.export(
            model,
            tensors,
            input_names=list(inputs),
            output_names=["action"],
            dynamic_shapes=[{0: batch}] * len(inputs),
            verbose=False,
        )
    assert program
    with replacing(path) as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
        _require_same_actions(draft, inputs, model(*tensors).numpy())


def _sample_inputs(policy: Policy) -> dict[str, np.ndarray]:
    spaces, rng = policy.spaces, np.random.default_rng(0)
    shape = (CHECKED_OBSERVATIONS, spaces.agents, *spaces.observation_shape)
    inputs = {"observation": np.zeros(shape, spaces.observation_dtype)}
    for agent, space in enumerate(spaces.observations):
        space.seed(agent)
        for row in inputs["observation"][:, agent]:
            spaces.encode_observation(agent, space.sample(), row)
    inputs["observation"] = inputs["observation"].clip(-1e4, 1e4).astype(spaces.observation_dtype)
    if spaces.full_mask is not None:
        inputs["mask"] = spaces.full_mask & (rng.random((shape[0], *spaces.full_mask.shape)) < 0.8)
    return inputs if spaces.names else {name: array[:, 0] for name, array in inputs.items()}


def _require_same_actions(path: Path, inputs: dict[str, np.ndarray], expected: np.ndarray) -> None:
    import onnxruntime

    model = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    (actions,) = model.run(None, inputs)
    # Rounding may tip a near tie between two choices.
    agreement = np.isclose(actions, expected, rtol=1e-3, atol=1e-3).mean()
    if agreement < 0.99:
        raise RunError(f"The exported model gave only {agreement:.0%} of the policy's actions.")
