"""Roll a state forward, so that a planner need only type in what differed from the plan."""

import re
from datetime import datetime

import numpy as np

from rail_env import Scenario, ScenarioError
from rail_env.references import References
from rail_env.state_gaps import lacks_deliveries, missing_trains
from rail_env.validation import validate_scenario
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.previous import PlanSource
from rl_platform.apps.rail.planning.replay import OrderFollower
from rl_platform.apps.rail.planning.revision import earlier_orders
from rl_platform.core.errors import UserError, as_user_error
from rl_platform.tasks.rail.episodes import play_out
from rlp_common.notations import DATES

_SPAN = re.compile(r"\+?(\d{1,6}(?:\.\d+)?) ?([hd])")


def roll_forward(case: Case, to: str, plan: PlanSource | None, seed: int) -> Scenario:
    """The scenario at a later moment of a calm month, in which the trains keep to `plan`."""
    scenario, router = case.scenario, case.dispatching_router
    until_h = _hour(scenario, to)
    if plan is not None:
        router = OrderFollower(router, earlier_orders(case, plan, seed))
    railway = router.railways(scenario, 1, calm=True, until_h=until_h)
    play_out(railway, router, np.array([seed]))
    with as_user_error(ScenarioError):
        rolled = _without_gaps(railway.as_scenario(0))
    return rolled.model_copy(update={"maintenance": case.written.maintenance})


def _without_gaps(scenario: Scenario) -> Scenario:
    """Add explicit rows for idle trains and for no deliveries, so that the state is complete."""
    data, references = scenario.as_data(), References(scenario)
    for name in missing_trains(scenario):  # it has no start, and has made no trip
        first_flow, *_ = references.flows(scenario.trains[references.train(name)].flows) or [0]
        data["state"]["trains"].append({"train": name, "place": scenario.flows[first_flow].port})
    if lacks_deliveries(scenario):
        data["state"]["delivered"] = [{"flow": 1, "delivered_t": 0}]
    return validate_scenario(data)


def _hour(scenario: Scenario, to: str) -> float:
    if scenario.hour_zero is None:
        raise UserError(
            f"'{scenario.name}' has no dates to roll forward. Give it a 'start', or add "
            '"start=2026-03-01 00:00" to the command.'
        )
    if span := _SPAN.fullmatch(to.strip()):
        hour = scenario.now_h + float(span[1]) * (24 if span[2] == "d" else 1)
    else:
        hour = scenario.hour_of(_moment(to))
    if not scenario.now_h <= hour < scenario.horizon_h:
        now, horizon = map(scenario.moment_of, (scenario.now_h, scenario.horizon_h))
        raise UserError(
            f"--to: '{to}' should lie from {now:%Y-%m-%d %H:%M} to before the horizon, "
            f"{horizon:%Y-%m-%d %H:%M}. Correct it, or raise horizon_days."
        )
    return hour


def _moment(text: str) -> datetime:
    readings = {each for each in DATES.readings(text) if each and not each.tzinfo}
    if len(readings) != 1:
        fault = "may be either of two dates" if readings else "is not a local time"
        raise UserError(f"--to: '{text:.40}' {fault}. Write it like '2026-03-09 06:00', or 24h.")
    return readings.pop()
