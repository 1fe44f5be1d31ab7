"""Each protocol has the property that it is named for."""

import numpy as np
import pytest
import torch

from rl_platform.config.cooperation import CooperationSettings
from rl_platform.policies.district.protocols import Plan, make_protocol
from rl_platform.policies.district.spec import Cooperation

PROTOCOLS = ("consensus", "leader-follower", "market")
ALLOWANCE = torch.tensor(2.0)  # so the limit is 8 kWh
LINE = np.eye(4, k=1, dtype=bool) | np.eye(4, k=-1, dtype=bool)
# 11 kWh planned, so 3 must go. The last building has a surplus, and a full battery.
PLAN = Plan(*torch.tensor([[[5.0, 4, 3, -1]], [[1.0, 2, 3, 0]], [[0.3, 0.1, 0.2, 0]]]), ALLOWANCE)


def protocol(name, leader=0, rounds=200):
    unused = dict.fromkeys(("import_kwh", "reserve", "batteries", "thermostat"))
    settings = CooperationSettings(protocol=name, rounds=rounds)
    district = Cooperation(
        settings=settings, neighbours=LINE.tolist(), leader=leader, message=[], **unused
    )
    return make_protocol(district)


def random_plans():
    net, room, worth = torch.rand(3, 500, 4, generator=torch.Generator().manual_seed(0))
    return Plan(8 * net - 2, 2 * room, worth.round(decimals=1), ALLOWANCE)  # with some tied bids


@pytest.mark.parametrize("name", PROTOCOLS)
def test_it_cuts_the_excess_as_far_as_there_is_room_and_no_more(name):
    plans = random_plans()
    cuts = protocol(name)(plans)
    room = plans.room[:, 1:] if name == "leader-follower" else plans.room
    due = torch.minimum((plans.net.sum(1) - 8).relu(), room.sum(1))
    assert cuts.sum(1).numpy() == pytest.approx(due.numpy(), abs=1e-4)
    assert ((cuts >= 0) & (cuts <= plans.room)).all()


def test_by_consensus_all_give_the_same_share_of_their_room():
    assert protocol("consensus")(PLAN)[0].tolist() == pytest.approx([0.5, 1, 1.5, 0], abs=1e-5)


def test_consensus_comes_nearer_with_each_round_and_keeps_the_mean():
    views = [PLAN.net @ protocol("consensus", rounds=rounds).mixing for rounds in (1, 2, 5, 50)]
    spreads = [float(view.max() - view.min()) for view in views]
    assert spreads == sorted(spreads, reverse=True)
    assert spreads[-1] < 1e-3
    assert [float(view.mean()) for view in views] == pytest.approx([11 / 4] * 4)


@pytest.mark.parametrize("rounds", [1, 2, 3])
def test_in_consensus_news_travels_one_link_a_round(rounds):
    plans, agree = random_plans(), protocol("consensus", rounds=rounds)
    changed = plans._replace(net=plans.net + torch.tensor([1.0, 0, 0, 0]))
    assert (agree(changed) != agree(plans)).any(0).tolist() == [i <= rounds for i in range(4)]


def test_the_leaders_action_stands():
    assert protocol("leader-follower", leader=1)(PLAN)[0].tolist() == [0.75, 0, 2.25, 0]


def test_in_the_market_the_lowest_bids_lose_and_the_surplus_is_paid_for():
    market = protocol("market")
    assert market(PLAN)[0].tolist() == pytest.approx([0, 2, 1, 0])
    accounts = {name: values[0].tolist() for name, values in market.accounts(PLAN).items()}
    assert accounts["market_price"] == pytest.approx([0.2] * 4)
    assert accounts["bought_kwh"] == pytest.approx([3, 0, 0, -3])
    assert accounts["market_payment"] == pytest.approx([0.6, 0, 0, -0.6])


def test_one_price_clears_the_market_and_energy_and_payments_balance():
    plans, market = random_plans(), protocol("market")
    cuts, accounts = market(plans), market.accounts(plans)
    price, scarce = accounts["market_price"], plans.net.sum(1) > 8
    assert 100 < scarce.sum() < 400
    assert (price[~scarce] == 0).all()
    assert (cuts[plans.worth > price] == 0).all()
    assert torch.allclose(cuts[plans.worth < price], plans.room[plans.worth < price])
    for name in ("bought_kwh", "market_payment"):
        assert accounts[name].sum(1).abs().max() < 1e-5
