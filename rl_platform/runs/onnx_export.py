"""A policy as an ONNX model, with its normaliser, mask and action scaling inside."""

import json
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
from rl_platform.policies.candidates import POSITION
from rl_platform.policies.policy import Policy
from rl_platform.runs.onnx_columns import action_order, column_names, is_composite

CHECKED_OBSERVATIONS = 256
CHECKED_SAMPLES = 32  # of each observation, if the policy samples its actions


class _Exported(nn.Module):
    """Gives actions as the environment takes them. A single agent has no agent axis.

    A Tuple or Dict action is a row of its parts' values, in the space's own order.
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
        self.order = torch.tensor(action_order(spaces)) if is_composite(*spaces.actions) else None
        self.images_first = torch.tensor(spaces.packing.flat_order()) if spaces.packing else None

    def forward(self, *tensors: Tensor) -> Any:
        given = {
            n: t[:, None] if self.alone else t for n, t in zip(self.inputs, tensors, strict=True)
        }
        observation = given["observation"]
        if self.images_first is not None:
            observation = observation.index_select(-1, self.images_first)
        action, state = self.policy.advance(observation, given.get("mask"), given.get("state"))
        action = action + self.start
        if self.whole is not None:
            action = torch.where(self.whole, action.round(), action)
        if self.order is not None:
            action = action.gather(-1, self.order.expand_as(action))
        action = action.reshape(-1, *self.action_shape) if self.alone else action
        return action if state is None else (action, state[:, 0] if self.alone else state)


def export_onnx(policy: Policy, path: Path) -> list[str]:
    """Writes the file only if onnxruntime gives the policy's own actions.

    Returns lines that tell the user what isn't plain from the spaces.
    """
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    spaces, joint = policy.spaces, _sample_inputs(policy)
    inputs = dict(joint) if spaces.names else {name: a[:, 0] for name, a in joint.items()}
    if spaces.packing:
        inputs["observation"] = inputs["observation"][..., spaces.packing.flat_order().argsort()]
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
    names = column_names(spaces)
    if features := policy.spec.candidate_features:
        names["candidate_columns"] = json.dumps([*features, POSITION])
    program.model.metadata_props.update(names, sampled=json.dumps(policy.sampled))
    runs = CHECKED_SAMPLES if policy.sampled else 1
    with replacing(path) as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
        _require_same_actions(draft, inputs, [_own_actions(policy, joint) for _ in range(runs)])
    lines = ["The model samples its actions, as the policy does."] if policy.sampled else []
    if features:
        lines.append(f"Each candidate is a row, with the columns {names['candidate_columns']}.")
    if is_composite(*spaces.actions):
        lines.append(f"The columns of its action are {names['action_columns']}.")
    return lines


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
    return np.take_along_axis(action + _starts(spaces), action_order(spaces)[None], axis=-1)


def _starts(spaces: Spaces) -> np.ndarray:
    starts = padded([layout.starts for layout in spaces.layouts])
    return np.pad(starts, ((0, 0), (0, spaces.box_size)))


def _require_same_actions(path: Path, inputs: dict[str, np.ndarray], own: list[np.ndarray]) -> None:
    """Check that the model's mean actions match the policy's. `own` has one array per repeat."""
    import onnxruntime

    model = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    exported = np.stack([model.run(["action"], inputs)[0].ravel() for _ in own])
    expected = np.reshape(own, exported.shape)
    standard_error = np.sqrt((exported.var(axis=0) + expected.var(axis=0)) / len(own))
    tolerance = 1e-3 + 5 * standard_error
    # Rounding may tip a near tie between two choices.
    agreement = np.isclose(exported.mean(axis=0), expected.mean(axis=0), 1e-3, tolerance).mean()
    if agreement < 0.99:
        raise RunError(f"The exported model gave only {agreement:.0%} of the policy's actions.")
