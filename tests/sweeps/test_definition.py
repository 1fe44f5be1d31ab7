"""Reading a sweep's file, and the points that its search proposes."""

import math
from statistics import median

import pytest

from cluster_commands import CHECKOUT
from rl_platform import UserError
from rl_platform.cluster.tune.schedulers import SCORE
from rl_platform.cluster.tune.tuner import optuna, search_space
from rl_platform.config.sweep import trial_name
from rl_platform.runs.sweep_record import Outcome, SweepRecord
from rl_platform.sweeps.definition import Definition
from rl_platform.sweeps.launch import points_to_try
from rl_platform.tasks.catalogue import open_task
from rl_platform.tasks.rail.routers.warm_start import candidates
from rl_platform.training.preparation import make_factory

RATE = "algorithm.learning_rate"


@pytest.fixture
def read(tmp_path):
    def read(text: str, **options) -> Definition:
        (tmp_path / "sweep.yaml").write_text(f"preset: dqn-cartpole\n{text}")
        options = {"changes": {}, "minutes": None, "steps": None} | options
        return Definition.read(tmp_path / "sweep.yaml", **options)

    return read


def explore(definition: Definition, score=lambda point: 0.0, earlier=()) -> list[dict]:
    sweep, space = definition.sweep, search_space(definition.sweep, definition.takes_whole_numbers)
    (points,) = points_to_try(definition, SweepRecord(sweep=sweep, base={}, points=earlier), space)
    if sweep.search != "optuna":
        return points
    search, points = optuna(sweep, space, points), []
    for trial in map(str, range(sweep.size)):
        points.append(search.suggest(trial))
        search.on_trial_complete(trial, {SCORE: score(points[-1])})
    return points


@pytest.mark.parametrize("name", ["rail", "citylearn", "lunarlander"])
def test_the_shipped_sweeps_give_valid_settings(name):
    definition = Definition.read(CHECKOUT / f"experiments/sweeps/{name}.yaml", {}, None, None)
    distinct = {definition.settings(point).model_dump_json() for point in explore(definition)}
    assert len(distinct) == definition.sweep.size > 1


def test_a_grid_has_every_combination_however_its_keys_are_nested(read):
    definition = read("space: {algorithm: {n_step: [1, 3]}, network.hidden: [[8], [8, 8]]}")
    tried = map(definition.settings, explore(definition))
    assert [(each.algorithm.n_step, each.network.hidden) for each in tried] == [
        (n_step, hidden) for n_step in (1, 3) for hidden in ([8], [8, 8])
    ]


def test_a_range_gives_whole_numbers_only_to_a_setting_that_takes_them(read):
    space = "{algorithm.n_step: {low: 1, high: 3}, algorithm.gamma: {low: 0, high: 1}}"
    points = explore(read(f"search: random\npoints: 20\nspace: {space}"))
    assert {point["algorithm.n_step"] for point in points} == {1, 2, 3}
    assert len({point["algorithm.gamma"] for point in points}) == 20


@pytest.mark.parametrize(("mode", "sign"), [("min", 1), ("max", -1)])
def test_optuna_closes_in_where_random_search_does_not(read, mode, sign):
    def miss(point):
        return abs(math.log10(point[RATE]) + 3)

    def late_miss(search):
        space = f"{{{RATE}: {{low: 1e-9, high: 1, log: true}}}}"
        definition = read(f"search: {search}\nmode: {mode}\npoints: 40\nspace: {space}")
        return median(map(miss, explore(definition, lambda point: sign * miss(point))[20:]))

    assert late_miss("optuna") < late_miss("random") / 2


@pytest.mark.parametrize("search", ["random", "optuna"])
def test_a_resumed_search_keeps_its_points_and_repeats_none(read, search):
    space = f"{{{RATE}: {{low: 0.001, high: 1}}}}"
    definition = read(f"search: {search}\npoints: 12\nspace: {space}")
    earlier = explore(definition)[:2]
    points = explore(definition, earlier=earlier)
    assert (points[:2], len({point[RATE] for point in points})) == (earlier, 12)


@pytest.mark.filterwarnings("error")
def test_optuna_searches_and_resumes_among_lists_and_mappings(read):
    space = "{network.hidden: [[8], [8, 8], [16]], env.args: [{}, {sutton_barto_reward: true}]}"
    definition = read(f"search: optuna\npoints: 24\nspace: {space}")
    earlier = [{"network.hidden": [16], "env.args": {"sutton_barto_reward": True}}]
    points = explore(definition, lambda point: len(point["network.hidden"]), earlier)
    assert points[:1] == earlier
    assert [point["network.hidden"] for point in points[12:]].count([8, 8]) > 6


def test_members_of_a_population_have_their_own_seeds_and_exchange_evenly(read):
    definition = read("search: random\npoints: 2\nseeds: 2\npbt: {rounds: 3}")
    names = [trial_name(number, 0) for number in range(definition.sweep.size)]
    assert [definition.trial_settings({}, name, "").seed for name in names] == [0, 1, 2, 3]
    assert definition.sweep.milestones == [0.25, 0.5, 0.75]


def test_options_reach_every_trial_and_files_are_found_beside_the_sweep(read, tmp_path):
    (tmp_path / "mine.yaml").touch()
    text = "settings: {env: {name: rail, scenario: mine.yaml}}"
    settings = read(text, changes={"seed": 10}, steps=500).settings({}, repeat=2)
    assert (settings.seed, settings.stop.steps, settings.stop.minutes) == (12, 500, None)
    assert settings.env.scenario == str(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spase: {}", "unknown setting 'spase'. Did you mean 'space'?"),
        ("space: {algorithm.gama: [0.9]}", "'algorithm.gama'. Did you mean 'gamma'?"),
        ("space: {algorithm.gamma: [0.9, 2]}", "algorithm.gamma: Input should be less than"),
        ("space: {algorithm.gamma: 0.9}", "space.algorithm.gamma: give a list of values"),
        ("space: {algorithm.gamma: []}", "space.algorithm.gamma: give a list of values"),
        ("space: {algorithm.gamma: {low: 0, high: 1}}", "a grid needs a list of values"),
        ("space: {algorithm.gamma: {low: 1, high: 0}}", "'low' must be less than 'high'"),
        ("space: {algorithm.gamma: {low: 0, high: 1, log: true}}", "'low' must be above 0"),
        ("space: {algorithm.gamma: {min: 0, max: 1}}", "Choose from: low, high, log"),
        ("space: {seed: [1, 2]}", "write 'seeds: N' instead"),
        ("search: random", "points: say how many"),
        ("search: random\npoints: 2\npbt: true\nspace: {actors: [1, 2]}", "members of pbt share"),
        ("seeds: 100000", "the limit is 10,000"),
        ("format_version: 3", "format_version"),
        ("settings: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
    ],
)
def test_a_mistake_is_named_with_its_file(read, text, message):
    with pytest.raises(UserError) as error:
        read(text)
    assert message in str(error.value)
    assert "sweep.yaml" in str(error.value)


def test_points_are_ranked_by_their_mean_and_whole_ones_first(read):
    definition = read("seeds: 2")
    ended = [
        [("finished", 9), ("finished", 1)],
        [("failed", None), ("failed", None)],
        [("pruned", 99), ("finished", 99)],
        [("finished", 6), ("finished", 6)],
    ]
    outcomes = {
        trial_name(point, repeat): Outcome(state=state, score=score)
        for point, trials in enumerate(ended)
        for repeat, (state, score) in enumerate(trials)
    }
    record = SweepRecord(sweep=definition.sweep, base={}, points=[{}] * 4, outcomes=outcomes)
    assert record.ranked() == [3, 0, 2, 1]


def test_every_network_of_the_rail_sweep_can_start_as_either_router():
    definition = Definition.read(CHECKOUT / "experiments/sweeps/rail.yaml", {}, None, None)
    for hidden in definition.sweep.space["network.hidden"]:
        settings = definition.settings({"network.hidden": hidden})
        task = open_task(settings)
        policy = make_factory(settings, task).policy()
        assert candidates(policy, "best", task.scenario) == ["general", "tuned"]
