import gymnasium
import pytest

from rl_platform import UserError, load_policy
from tiny_envs import AnySpaces
from tiny_runs import Loop, factory_for, tiny, train


@pytest.mark.parametrize(
    ("observation", "action", "algorithm"),
    [
        ("scalar", "scalar", "sac"),
        ("matrix", "matrix", "ppo"),
        ("image", "discrete", "dqn"),
        ("whole", "whole", "sac"),
        ("unbounded", "unbounded", "ppo"),
        ("discrete", "discrete", "dqn"),
        ("multi-discrete", "multi-discrete", "ppo"),
        ("multi-binary", "multi-binary", "ppo"),
        ("tuple", "matrix", "maddpg"),
        ("dict", "discrete", "ppo"),
        ("matrix", "tuple", "ppo"),
        ("tuple", "dict", "ppo"),
    ],
)
def test_ordinary_spaces_work_from_training_to_the_loaded_policy(
    observation, action, algorithm, tmp_path
):
    changes = {"env.normalise": True}
    run = train(
        tiny("AnySpaces", algorithm, changes, observation=observation, action=action), tmp_path
    )
    env, policy = AnySpaces(observation, action), load_policy(run)
    assert (policy.observation_space, policy.action_space) == (
        env.observation_space,
        env.action_space,
    )
    assert policy.act(env.reset(seed=0)[0]) in env.action_space


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (tiny("AnySpaces", "ppo", observation="text"), "Text spaces are not supported"),
        (tiny("AnySpaces", "ppo", observation="sequence"), "Sequence spaces are not supported"),
        (tiny("AnySpaces", "dqn", action="tuple"), "dqn needs a Discrete action.*ppo"),
        (tiny("Pendulum-v1", "dqn"), "dqn needs a Discrete action.*sac"),
        (tiny("CartPole-v1", "sac"), "sac needs actions in a bounded Box.*ppo"),
        (tiny("AnySpaces", "maddpg", action="unbounded"), "bounded Box"),
        (tiny("CartPol-v1", "ppo"), "Did you mean: `CartPole`"),
        (tiny("Missing", "ppo"), "can't import 'tiny_envs:Missing'"),
        (tiny("Constant", "ppo", colour="red"), "env.args.*colour"),
        (tiny("CartPole-v1", "ppo", colour="red"), "env.args.*colour"),
        (tiny("HalfCheetah-v5", "ppo"), "needs a package that is missing.*mujoco"),
        (tiny("FrozenLake-v1", "ppo", map_name="5x5"), "env.args.*KeyError: '5x5'"),
        (tiny("Faulty", "ppo", fault="no seed"), "define reset"),
        (tiny("Faulty", "ppo", fault="four parts"), "terminated, truncated"),
        (tiny("Faulty", "ppo", fault="reward vector"), "one number"),
        (tiny("Faulty", "ppo", fault="wide observation"), "doesn't fit"),
        (tiny("Faulty", "ppo", fault="deep observation"), "doesn't fit"),
        ({"network.custom": "tiny_networks:wide_network"}, r"must give \(2, 2\), not \(2, 3\)"),
        ({"network.custom": "tiny_envs:always_the_same"}, "network.custom.*TypeError"),
        ({"network": {"custom": "tiny_networks:small_network", "agents": "tagged"}}, "be tagged"),
        ({"collect": {"envs": 1, "fragment": 1}}, "collect.fragment"),
        (
            {
                "env": {"id": "tiny_envs:Constant", "cost": "cost"},
            },
            "no number as info",
        ),
        ({"env.id": "builtins:dict"}, "returned a dict"),
        ({"env.wrappers": [{"id": "gymnasium.wrappers:NormalizeObservation"}]}, "env.normalise"),
        ({"network.kind": "scorer"}, "network.kind=mlp"),
        ({"network.hidden": [16384] * 4}, "GB of memory the limit is"),
        (
            tiny("CartPole-v1", "dqn", {"algorithm.replay.capacity": 10**12}),
            "Lower algorithm.replay",
        ),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(changes, message):
    with pytest.raises(UserError, match=message):
        factory_for(changes)


def test_a_missing_extra_names_the_command_that_installs_it(monkeypatch):
    def without_box2d(*args, **kwargs):
        raise gymnasium.error.DependencyNotInstalled("Box2D is not installed")

    monkeypatch.setattr(gymnasium, "make", without_box2d)
    with pytest.raises(UserError, match=r"pip install 'rl-platform\[box2d\]'"):
        factory_for({}, "ppo-lunarlander")


@pytest.mark.parametrize(
    ("changes", "length"),
    [
        ({"env.id": "tiny_envs:RegisteredConstant-v0"}, 6),
        ({"env.id": "tiny_envs:RegisteredConstant"}, 6),
        ({"env.id": "tiny_envs:RegisteredConstant-v0", "env.max_steps": 9}, 9),
        ({"env.id": "tiny_envs:Constant", "env.max_steps": 2}, 2),
        ({"env.id": "tiny_envs:Team", "env.max_steps": 2}, 2),
    ],
)
def test_an_environment_is_found_by_id_or_callable_and_limited(changes, length):
    assert {episode["length"] for episode in Loop(changes).collect().episodes} == {length}


def test_wrappers_stack_in_order():
    wrappers = [
        {"id": "tiny_envs:Scaled", "args": {"factor": 2, "offset": 1}},
        {"id": "tiny_envs:Scaled", "args": {"factor": 10}},
    ]
    assert Loop(tiny("Constant", "ppo", {"env.wrappers": wrappers})).collect().reward.min() == 30


def test_one_object_cannot_be_several_environments():
    with pytest.raises(UserError, match="same object"):
        Loop(tiny("always_the_same", "ppo"))


def test_an_agent_that_has_left_sees_zeros_as_in_the_loaded_policy():
    fragment = Loop(tiny("Team", "ppo", agents=3, leaving=True)).collect()
    assert abs(fragment.observation[:6, 0, 2, 0]).tolist() == [1, 1, 1, 1, 0, 0]


def test_a_network_with_dropout_and_lazy_layers_repeats_from_its_seed():
    changes = tiny("Strict", "dqn", {"network.custom": "tiny_networks:chancy_network"})
    first, second = (Loop(changes).run(200).learner.weights() for _ in range(2))
    assert (first == second).all()
