"""Each building's reward for a step.

    local        −(comfort · °C off the set points + cost · its bill)
    global       −(total_cost · mean bill + peak · mean import² + carbon · mean emissions
                   + daily_peak · rise in the day's highest mean import)
    cooperative  local_share · local + global_share · global + cooperation · kWh offset

Means are over the buildings, so weights carry over between districts of any size. The kWh offset
is how much nearer to zero a building's control brought the district's net load. Any of the three
adds own_generation · kWh of its PV that it didn't export, and takes off unmet_charge · kWh that
its cars left without.

Imports are in kW, and °C and import² count per hour, so the length of a step changes no weight.
"""

import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from citylearn_env.errors import DatasetError
from citylearn_env.settings import RewardSettings
from rlp_common.jit import compiled, inlined

Rewarder = Callable[[np.ndarray, np.ndarray, np.ndarray], None]  # (reward, flows, where)


def make_rewarder(settings: RewardSettings, step_hours: float = 1.0) -> Rewarder:
    """A function that writes the rewards of the districts in `where`."""
    if settings.function:
        return _users_rewarder(settings.function)
    local, shared, cooperation = {
        "local": (1.0, 0.0, 0.0),
        "global": (0.0, 1.0, 0.0),
        "cooperative": (settings.local_share, settings.global_share, settings.cooperation),
    }[settings.type]
    weights = {
        "comfort": local * settings.comfort * step_hours,
        "cost": local * settings.cost,
        "total_cost": shared * settings.total_cost,
        "peak": shared * settings.peak / step_hours,
        "daily_peak": shared * settings.daily_peak / step_hours,
        "carbon": shared * settings.carbon,
        "cooperation": cooperation,
        "own_generation": settings.own_generation,
        "unmet_charge": settings.unmet_charge,
        "idle": float(settings.relative),
    }
    record = np.array([tuple(weights.values())], [(name, np.float64) for name in weights])
    return lambda reward, flows, where: _reward(reward, flows, record, where)


def _users_rewarder(name: str) -> Rewarder:
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise DatasetError(
            f"reward.function: can't import '{name}' ({error}). "
            "Install its module, or add its folder to PYTHONPATH."
        ) from error
    if not callable(function):
        raise DatasetError(f"reward.function: '{name}' is not a function.")

    def write(reward: np.ndarray, flows: np.ndarray, where: np.ndarray) -> None:
        chosen = flows[where]
        values = np.asarray(function(chosen), dtype=np.float64)
        if values.shape != chosen.shape or not np.isfinite(values).all():
            raise DatasetError(
                f"reward.function: '{name}' must return finite numbers shaped {chosen.shape}, "
                f"districts by buildings, not {values!r:.80}."
            )
        reward[where] = values

    return write


@compiled
def _reward(reward: np.ndarray, flows: np.ndarray, record: np.ndarray, where: np.ndarray) -> None:
    weight, buildings = record[0], flows.shape[1]
    for district in np.flatnonzero(where):
        net = idle_net = shared = 0.0
        for building in range(buildings):
            flow = flows[district, building]
            net, idle_net = net + flow.net, idle_net + flow.idle_net
            shared += _for_district(weight, flow, flow.net, flow.bill)
            shared -= weight.idle * _for_district(weight, flow, flow.idle_net, flow.idle_bill)
        peak = max(net, 0.0) ** 2 - weight.idle * max(idle_net, 0.0) ** 2
        shared = shared / buildings - weight.peak * peak / buildings**2
        first = flows[district, 0]
        shared -= weight.daily_peak * (first.peak_rise - weight.idle * first.idle_peak_rise)
        for building in range(buildings):
            flow = flows[district, building]
            offset = abs(net - (flow.net - flow.idle_net)) - abs(net)
            reward[district, building] = (
                shared
                + _for_itself(weight, flow, flow.net, flow.bill)
                - weight.idle * _for_itself(weight, flow, flow.idle_net, flow.idle_bill)
                - weight.comfort * (flow.too_hot + flow.too_cold)
                - weight.unmet_charge * flow.unmet_charge
                + weight.cooperation * offset
            )


@inlined
def _for_itself(weight: Any, flow: Any, net: float, bill: float) -> float:
    kept = max(flow.solar + min(net, 0.0), 0.0)
    return weight.own_generation * kept - weight.cost * bill


@inlined
def _for_district(weight: Any, flow: Any, net: float, bill: float) -> float:
    emissions = max(net, 0.0) * flow.carbon_intensity
    return -(weight.total_cost * bill + weight.carbon * emissions)
