"""A free GPU is taken only by a large network, and only after a trial. Here GPUs are simulated."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import rl_platform
from rl_platform.core.errors import WorkerFault
from rl_platform.experience.device_replay import bytes_of_a_step, fits_on
from rl_platform.policies.spec import FeatureMap
from rl_platform.policies.stages import Features
from rl_platform.training.device import settle_device, with_device_chosen, work_of_a_step
from rl_platform.training.limits import count_weights
from rl_platform.workers.factory import WorkerFactory
from rl_platform.workers.gpu_trial import UPDATES, GPUTrial
from rl_platform.workers.host import LocalHost
from tiny_runs import Loop, factory_for, tiny

LARGE = {"network.hidden": [256, 256], "algorithm.batch": 256}
WIDE_CRITICS = {"network.hidden": [16], "algorithm.critic_hidden": [512, 512]}
OFFERS = {"env.id": "padded_envs:Offers", "network.kind": "scorer"}
without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")


def host_with_a_gpu():
    return LocalHost(frozenset({"learner", "merge_worker"}))


@pytest.mark.parametrize(
    ("preset", "changes", "gpus", "words"),
    [
        ("dqn-cartpole", {}, 0, "a GPU would be slower"),
        ("dqn-cartpole", {"network.custom": "tiny_networks:small_network"}, 0, "would be slower"),
        ("dqn-cartpole", LARGE, None, "no CUDA GPU is free"),
        ("crossq", WIDE_CRITICS | {"env.id": "Pendulum-v1"}, None, "no CUDA GPU is free"),
        ("apex-rail", {}, 0, "a GPU would be slower"),
        ("es-rail", {}, 0, "a GPU would be slower"),
        ("dqn-cartpole", LARGE | {"resources.learner_gpus": 0}, 0, "as the settings ask"),
    ],
)
def test_the_device_follows_the_size_unless_the_settings_say(preset, changes, gpus, words):
    factory = factory_for(changes, preset)
    assert with_device_chosen(factory.settings, factory.spec).resources.learner_gpus == gpus
    assert words in settle_device(LocalHost(), factory)


@pytest.mark.parametrize(
    ("changes", "weights", "work"),
    [
        # For five rows of two features: each row's layers, and then those on the rows' mean.
        ({"network.hidden": [8]}, 16 + 2 * 64, 5 * (16 + 8 + 64 + 8) + 64),
        ({"network.hidden": [8, 4]}, 16 + 2 * 32, 5 * (16 + 8 + 32 + 4) + 32),
        ({"network.hidden": [8], "network.scorer": "skip"}, 16, 5 * (2 + 16 + 8 + 1)),
    ],
)
def test_a_scorers_rows_share_its_weights(changes, weights, work):
    spec = factory_for(tiny("Offers", "ppo", OFFERS | changes)).spec
    assert (count_weights(spec), work_of_a_step(spec)) == (weights, work)


@without_a_gpu
@pytest.mark.parametrize(
    ("preset", "role"), [("dqn-cartpole", "learner"), ("merge-cartpole", "merge_worker")]
)
def test_a_gpu_that_only_ray_reports_is_given_up(preset, role):
    host = host_with_a_gpu()
    assert "CPU: Ray reports a GPU, but torch" in settle_device(host, factory_for(LARGE, preset))
    assert not host.has_gpu(role)


@without_a_gpu
def test_a_gpu_on_which_an_update_fails_is_given_up_with_the_cause(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    host = host_with_a_gpu()
    words = settle_device(host, factory_for(LARGE, "dqn-cartpole"))
    assert "CPU: a trial update on the GPU failed with" in words
    assert not host.has_gpu("learner")


def test_a_trial_that_kills_its_process_leaves_the_run_on_the_cpu(monkeypatch):
    class Lost:
        def result(self):
            raise WorkerFault("it was lost.", lost=True)

    monkeypatch.setattr("rl_platform.workers.host.LocalWorker.call", lambda *_: Lost())
    words = settle_device(host_with_a_gpu(), factory_for(LARGE, "dqn-cartpole"))
    assert words.endswith("a trial update on the GPU failed: it was lost.")


def test_a_gpu_that_passes_its_trial_is_kept(monkeypatch):
    on_the_cpu, host = WorkerFactory.learner, host_with_a_gpu()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(WorkerFactory, "learner", lambda self, gpu: on_the_cpu(self))
    assert settle_device(host, factory_for(LARGE, "dqn-cartpole")) == "Learning on a GPU."
    assert host.has_gpu("learner")


@pytest.mark.parametrize(
    "changes",
    [
        tiny("Strict", "dqn", {"algorithm.n_step": 40, "learners": 2}),
        tiny("Strict", "dqn", {"network.memory": "gru"}),
        tiny("Team", "sac", agents=3),
        tiny("Team", "crossq"),
        tiny("Spot", "ppo", {"network.kind": "cnn"}, shape=[2, 7, 5, 3]),
    ],
)
def test_a_trial_makes_enough_updates_to_replay_a_cuda_graph(changes):
    assert GPUTrial(factory_for(changes)).learn(gpu=False) >= UPDATES


@without_a_gpu
def test_a_gpu_that_was_asked_for_and_is_missing_is_an_error(tmp_path):
    with pytest.raises(rl_platform.UserError, match="GPU"):
        rl_platform.train("dqn-cartpole", {"resources.learner_gpus": 1}, actors=0, out=tmp_path)


def test_two_learners_that_could_share_a_gpu_are_refused():
    with pytest.raises(rl_platform.UserError, match="NCCL"):
        factory_for({"learners": 2, "resources.learner_gpus": 0.5})
    assert factory_for({"learners": 2, "resources.learner_gpus": 1}).settings.learners == 2


def test_replay_goes_on_a_gpu_only_if_it_fits_in_half_of_its_free_memory(monkeypatch):
    loop = Loop(tiny("CartPole-v1", "dqn")).run(100)
    replay, spaces = loop.learner.replay, loop.policy.spaces
    stored = sum(column.nbytes for column in replay.columns.values()) + replay.tree.weights.nbytes
    assert stored <= replay.capacity * bytes_of_a_step(spaces) <= 2 * stored
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2000 * bytes_of_a_step(spaces), 0))
    assert [fits_on(torch.device("cuda"), n, spaces) for n in (1000, 1001)] == [True, False]


def test_derived_features_make_no_tensor_on_the_host_which_would_break_a_cuda_graph():
    class Operations(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            called.append(str(operation))
            return operation(*args, **kwargs or {})

    derived = FeatureMap(linear=[[[1.0]] * 4], periods={2: 24})
    features = Features(factory_for({}).spec.model_copy(update={"feature_map": derived}))
    called, x = [], torch.tensor([[[0.0, 1, 6, 0]]])
    with Operations():
        y = features(x)
    assert y.flatten().tolist() == pytest.approx([7, 1, 0], abs=1e-6)
    assert not [name for name in called if "lift_fresh" in name or "index.Tensor" in name]
