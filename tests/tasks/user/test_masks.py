import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from real_world_envs import Panel
from rl_platform import UserError
from rl_platform.core.spaces.action_layout import ActionLayout
from rl_platform.core.spaces.masks import MaskReader
from tiny_runs import Loop, tiny

BOX, i8 = Box(0, 1, (1,)), np.int8
NESTED = Dict(z=Tuple([BOX, Discrete(2)]), a=MultiBinary(1))


def panel(**args):
    return tiny("Constant", "ppo", {"env.id": "real_world_envs:Panel"}, **args)


@pytest.mark.parametrize(
    ("space", "mask", "flags"),
    [
        (Discrete(3, start=4), i8([0, 1, 1]), "011"),
        (MultiBinary(3), i8([0, 1, 2]), "10 01 11"),
        (MultiBinary([2, 1]), i8([[2], [0]]), "11 10"),
        (MultiDiscrete([2, 3]), (i8([0, 1]), i8([1, 0, 1])), "01 101"),
        (MultiDiscrete([2, 3]), (i8([0, 1]), i8([0, 0, 0])), "01 100"),
        (MultiDiscrete([[2], [3]]), ((i8([0, 1]),), (i8([1, 0, 1]),)), "01 101"),
        (Tuple([Discrete(2), BOX, Discrete(2)]), (None, None, i8([1, 0])), "11 10"),
        (NESTED, {"a": i8([0]), "z": (None, i8([0, 1]))}, "01 10"),
    ],
)
def test_gymnasiums_masks_allow_just_what_its_own_sampling_gives(space, mask, flags):
    read, layout = MaskReader(space).read(mask), ActionLayout(space)
    assert "".join(map(str, read.astype(int))) == flags.replace(" ", "")
    space.seed(0)
    sampled = np.zeros_like(read)
    for _ in range(60):
        choices = np.hstack(list(whole_numbers(space.sample(mask=mask))))
        sampled[np.cumsum(layout.counts) - layout.counts + choices - layout.starts] = True
    assert sampled.tolist() == read.tolist()


def whole_numbers(value):
    if isinstance(value, dict | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from whole_numbers(part)
    elif np.asarray(value).dtype.kind == "i":
        yield np.ravel(value)


@pytest.mark.parametrize("space", [MultiBinary(2), MultiDiscrete([2, 2]), NESTED])
def test_sb3_contribs_masks_are_a_flag_for_each_option(space):
    flags = [True, False, True, True]
    for mask in (flags, np.array(flags), np.reshape(flags, (2, 2))):
        assert MaskReader(space).read(mask).tolist() == flags


@pytest.mark.parametrize(
    ("space", "mask", "message"),
    [
        (Discrete(2), [0, -np.inf], "1 or true where allowed"),
        (Discrete(2), {"a": [1, 1]}, "should be an array"),
        (MultiBinary(2), [True, False], "2 if it is free"),
        (MultiDiscrete([2, 3]), ([1, 1, 0], [1, 1]), r"action_mask\[0\]: should have shape \[2\]"),
        (NESTED, {"b": [1]}, r"keys \['z', 'a'\], not \['b'\]"),
    ],
)
def test_a_mask_that_could_be_misread_is_refused(space, mask, message):
    with pytest.raises(UserError, match=message):
        MaskReader(space).read(mask)


@pytest.mark.parametrize("mask_from", [0, 1])
def test_training_and_the_policy_keep_to_a_nested_mask(mask_from):
    policy = Loop(panel(mask_from=mask_from)).run(100).policy
    seen, info = Panel().reset()
    mask = info["action_mask"]
    action = policy.act(seen, mask)
    assert (action["gear"], action["brakes"][0]) == (3, 1)
    batch = {key: np.stack([value] * 2) for key, value in seen.items()}
    by_part = {"gear": i8([[1, 0, 0], [0, 1, 0]]), "throttle": None}
    assert policy.act(batch, by_part)["gear"].tolist() == [1, 2]
    assert policy.act(batch, [mask, mask])["gear"].tolist() == [3, 3]


def test_a_mask_that_appears_late_is_not_ignored():
    with pytest.raises(
        UserError, match="an action mask, though its first reset had none, at step 3"
    ):
        Loop(panel(mask_from=3)).collect()
