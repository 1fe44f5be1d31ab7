"""A free GPU is taken only by a network that should gain from it."""

import pytest
import torch

import rl_platform
from rl_platform.config import presets
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.device import choice_in_words, with_device_chosen
from rl_platform.training.preparation import make_factory

LARGE = {"network.hidden": [512, 512], "algorithm.batch": 512}


@pytest.mark.parametrize(
    ("preset", "changes", "gpus", "words"),
    [
        ("dqn-cartpole", {}, 0, "a GPU would be slower"),
        ("dqn-cartpole", LARGE, None, "no GPU is free"),
        ("es-rail", {"env.warm_start": "none"}, 0, "a GPU would be slower"),
        ("dqn-cartpole", LARGE | {"resources.learner_gpus": 0}, 0, "as the settings ask"),
    ],
)
def test_the_device_follows_the_size_unless_the_settings_say(preset, changes, gpus, words):
    settings = presets.resolve(preset, changes)
    spec = make_factory(settings, open_task(settings)).spec
    assert with_device_chosen(settings, spec).resources.learner_gpus == gpus
    assert words in choice_in_words(settings, spec, has_gpu=False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_gpu_that_was_asked_for_and_is_missing_is_an_error(tmp_path):
    with pytest.raises(rl_platform.UserError, match="GPU"):
        rl_platform.train("dqn-cartpole", {"resources.learner_gpus": 1}, actors=0, out=tmp_path)
