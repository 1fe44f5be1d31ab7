import numpy as np
import pytest

import rl_platform
from rail_env import Railways, load_scenario
from rail_env.kernel.state import FREE, IN_SERVICE, RUNNING, STAGES
from rail_scenarios import flow, shuttle
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.routers.lookahead import FIRST_SEED, Lookahead
from rl_platform.tasks.rail.routers.registry import RULES

HARVEST = load_scenario("harvest")
BASE = RULES["least-idle"](HARVEST)


def values_t(scenario, router, episodes, seed=0):
    return monthly_results(scenario, router, episodes, seed)["value_t"]


def finish(railways):
    while not railways.done.all():
        railways.step(BASE.choose(railways))
    return railways.results()["value_t"]


def same_past_other_futures(decisions, count):
    """Railways that differ in everything undisclosed: the seed, and each draw already made."""
    railways = Railways(HARVEST, count)
    railways.reset([7] * count)
    for _ in range(decisions):
        railways.step(BASE.choose(railways))
    state = railways.state_dict()
    phase, trains = state["trains.phase"][0], len(HARVEST.trains)
    drawn = np.ones(state["event_h"].shape[1], bool)  # the outage clocks follow the trains
    drawn[:trains] = (phase < FREE) & np.isin(phase % STAGES, [RUNNING, IN_SERVICE])
    state["event_h"][1:, drawn] += np.random.default_rng(0).uniform(0, 9, (count - 1, drawn.sum()))
    state["episode.seed"] += np.arange(count)
    railways.load_state_dict(state)
    return railways


@pytest.mark.parametrize("decisions", [20, 70, 115])
def test_it_never_sees_the_real_future(decisions):
    railways = same_past_other_futures(decisions, count=4)
    router = Lookahead(BASE, effort=0.3)
    router.begin(np.arange(4))
    flows, seeds = np.flatnonzero(railways.mask[0]), FIRST_SEED + np.arange(8)
    before = railways.state_dict()

    first, *others = (router.try_flows(railways, index, flows, seeds) for index in range(4))
    assert all(np.array_equal(first, other) for other in others)
    assert np.ptp(first, axis=1).all()  # though the futures that it samples do differ
    assert len(set(router.choose(railways))) == 1
    np.testing.assert_equal(railways.state_dict(), before)
    assert len(set(finish(railways))) > 1  # and so do the real ones


def test_it_overrules_a_base_that_is_clearly_wrong():
    scenario = shuttle(flows=[flow(), flow(priority=3)], disturbances={"transit_spread": 0.1})
    for rule in ("earliest", "dedicated", "random"):
        base = RULES[rule](scenario)
        assert values_t(scenario, base, 6).mean() < 600
        assert values_t(scenario, Lookahead(base), 6).tolist() == [600] * 6


def test_with_little_effort_it_still_tries_the_bases_two_best_flows():
    scenario = shuttle(flows=[flow(), flow(priority=3), flow(priority=5)])
    router = Lookahead(RULES["earliest"](scenario), effort=1e-6)
    assert values_t(scenario, router, 1) == 600


def test_it_refuses_a_railway_on_which_it_could_not_look_ahead():
    with pytest.raises(rl_platform.UserError, match="too large for 'lookahead'"):
        values_t(load_scenario("national"), Lookahead(BASE), 1)


def test_a_dispatch_looks_at_each_next_order_and_no_later_one(monkeypatch):
    looked_at = []

    def try_flows(self, railways, index, flows, seeds):
        looked_at.append(int(railways.train[index]))
        return np.zeros((len(flows), len(seeds)))

    monkeypatch.setattr(Lookahead, "try_flows", try_flows)
    rl_platform.dispatch("grain-line", "lookahead:least-idle", episodes=1)
    assert sorted(looked_at) == list(range(72))


def test_it_beats_its_base_in_short_harvests_whatever_the_batch():
    scenario = HARVEST.model_copy(update={"horizon_days": 6})
    router = Lookahead(BASE, effort=0.05)
    together = values_t(scenario, router, 3)
    assert together.mean() > 1.03 * values_t(scenario, BASE, 3).mean()
    assert together[2] == values_t(scenario, router, 1, seed=2)
