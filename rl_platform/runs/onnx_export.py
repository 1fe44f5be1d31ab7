"""A policy as an ONNX model, with its normaliser, mask and action scaling inside."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.core.errors import RunError, require_extra
from rl_platform.core.files import replacing
from rl_platform.core.spaces import Spaces, padded
from rl_platform.policies.policy import Policy

CHECKED_OBSERVATIONS = 256


class _Exported(nn.Module):
    """Gives actions as the environment takes them. A lone agent has no agent axis.

    A Tuple or Dict action is a row: its choices, and then its Boxes' values.
    """

    def __init__(self, policy: Policy, inputs: list[str]) -> None:
        super().__init__()
        spaces, layouts = policy.spaces, policy.spaces.layouts
        self.policy, self.inputs, self.alone = policy, inputs, spaces.names is None
        shape = spaces.actions[0].shape
        self.action_shape = (spaces.action_size,) if shape is None else shape
        self.start = torch.tensor(_starts(spaces))
        whole = np.pad(padded([each.whole for each in layouts]), ((0, 0), (len(spaces.choices), 0)))
        self.whole = torch.tensor(whole) if whole.any() else None

    def forward(self, *tensors: Tensor) -> Any:
        given = {
            n: t[:, None] if self.alone else t for n, t in zip(self.inputs, tensors, strict=True)
        }
        action, state = self.policy.advance(
            given["observation"], given.get("mask"), given.get("state")
        )
        action = action + self.start
        if self.whole is not None:
            action = torch.where(self.whole, action.round(), action)
        action = action.reshape(-1, *self.action_shape) if self.alone else action
        return action if state is None else (action, state[:, 0] if self.alone else state)


def export_onnx(policy: Policy, path: Path) -> None:
    """Writes the file only if onnxruntime gives the policy's own actions."""
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    joint = _sample_inputs(policy)
    inputs = joint if policy.spaces.names else {name: a[:, 0] for name, a in joint.items()}
    model, tensors = (
        _Exported(policy, list(inputs)).eval(),
        tuple(map(torch.from_numpy, inputs.values())),
    )
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of torch's own internals, which a user can't act on
        program = torch.onnx.export(
            model,
            tensors,
            input_names=list(inputs),
            output_names=["action", "next_state"] if "state" in inputs else ["action"],
            dynamic_shapes=[({0: batch},) * len(inputs)],
            verbose=False,
        )
    assert program
    with replacing(path) as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
        _require_same_actions(draft, inputs, _own_actions(policy, joint))


def _sample_inputs(policy: Policy) -> dict[str, np.ndarray]:
    spaces, rng = policy.spaces, np.random.default_rng(0)
    shape = (CHECKED_OBSERVATIONS, spaces.agents, *spaces.observation_shape)
    inputs: dict[str, np.ndarray] = {"observation": np.zeros(shape, spaces.observation_dtype)}
    for agent, space in enumerate(spaces.observations):
        space.seed(agent)
        for row in inputs["observation"][:, agent]:
            spaces.encode_observation(agent, space.sample(), row)
    seen = spaces.unpacked(inputs["observation"])
    inputs["observation"] = seen.clip(-1e4, 1e4).astype(seen.dtype)
    if spaces.full_mask is not None:
        inputs["mask"] = spaces.full_mask & (rng.random((shape[0], *spaces.full_mask.shape)) < 0.8)
    if (state := policy.initial_state(shape[0])) is not None:
        inputs["state"] = rng.uniform(-1, 1, state.shape).astype(np.float32)
    return inputs


def _own_actions(policy: Policy, inputs: dict[str, np.ndarray]) -> np.ndarray:
    spaces = policy.spaces
    action, _ = policy.joint_step(inputs["observation"], inputs.get("mask"), inputs.get("state"))
    values = action[..., len(spaces.choices) :]
    values[:] = np.where(padded([each.whole for each in spaces.layouts]), np.rint(values), values)
    return action + _starts(spaces)


def _starts(spaces: Spaces) -> np.ndarray:
    starts = padded([layout.starts for layout in spaces.layouts])
    return np.pad(starts, ((0, 0), (0, spaces.box_size)))


def _require_same_actions(path: Path, inputs: dict[str, np.ndarray], expected: np.ndarray) -> None:
    import onnxruntime

    model = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    (actions,) = model.run(["action"], inputs)
    # Rounding may tip a near tie between two choices.
    agreement = np.isclose(actions.ravel(), expected.ravel(), rtol=1e-3, atol=1e-3).mean()
    if agreement < 0.99:
        raise RunError(f"The exported model gave only {agreement:.0%} of the policy's actions.")
