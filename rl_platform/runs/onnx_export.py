"""A policy as an ONNX model, with its normaliser, mask and action scaling inside."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.core.errors import RunError, require_extra
from rl_platform.core.files import replacing
from rl_platform.policies.policy import Policy

CHECKED_OBSERVATIONS = 256


class _Exported(nn.Module):
    """Gives actions as the environment takes them. A lone agent has no agent axis."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        spaces = policy.spaces
        self.policy, self.alone = policy, spaces.names is None
        self.action_shape = spaces.actions[0].shape or ()
        starts = [np.ravel(getattr(space, "start", 0)) for space in spaces.actions]
        self.start = torch.tensor(_padded(starts, spaces.action_size))
        whole = [np.issubdtype(space.dtype, np.integer) for space in spaces.actions]
        self.whole = torch.tensor(whole)[:, None] if spaces.continuous and any(whole) else None

    def forward(self, observation: Tensor, mask: Tensor | None = None) -> Tensor:
        if self.alone:
            observation, mask = observation[:, None], None if mask is None else mask[:, None]
        action = self.policy(observation, mask) + self.start
        if self.whole is not None:
            action = torch.where(self.whole, action.round(), action)
        return action.reshape(-1, *self.action_shape) if self.alone else action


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
        _require_same_actions(draft, inputs, _own_actions(policy, inputs))


def _sample_inputs(policy: Policy) -> dict[str, np.ndarray]:
    spaces, rng = policy.spaces, np.random.default_rng(0)
    shape = (CHECKED_OBSERVATIONS, spaces.agents, *spaces.observation_shape)
    inputs: dict[str, np.ndarray] = {"observation": np.zeros(shape, spaces.observation_dtype)}
    for agent, space in enumerate(spaces.observations):
        space.seed(agent)
        for row in inputs["observation"][:, agent]:
            spaces.encode_observation(agent, space.sample(), row)
    inputs["observation"] = inputs["observation"].clip(-1e4, 1e4).astype(spaces.observation_dtype)
    if spaces.full_mask is not None:
        inputs["mask"] = spaces.full_mask & (rng.random((shape[0], *spaces.full_mask.shape)) < 0.8)
    return inputs if spaces.names else {name: array[:, 0] for name, array in inputs.items()}


def _own_actions(policy: Policy, inputs: dict[str, np.ndarray]) -> np.ndarray:
    spaces = policy.spaces
    joint = policy.joint_action(*(a if spaces.names else a[:, None] for a in inputs.values()))
    decoded = [np.ravel(spaces.decode_action(*each)) for row in joint for each in enumerate(row)]
    return _padded(decoded, spaces.action_size)


def _padded(rows: list[np.ndarray], size: int) -> np.ndarray:
    return np.stack([np.pad(row, (0, size - len(row))) for row in rows])


def _require_same_actions(path: Path, inputs: dict[str, np.ndarray], expected: np.ndarray) -> None:
    import onnxruntime

    model = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    (actions,) = model.run(None, inputs)
    # Rounding may tip a near tie between two choices.
    agreement = np.isclose(actions.ravel(), expected.ravel(), rtol=1e-3, atol=1e-3).mean()
    if agreement < 0.99:
        raise RunError(f"The exported model gave only {agreement:.0%} of the policy's actions.")
