"""The last stages of a district's policy: its protocol, and a shield that enforces limits."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rl_platform.policies.constants import add_constants
from rl_platform.policies.district.protocols import Market, Plan, make_protocol, pro_rata
from rl_platform.policies.district.spec import Batteries, Thermostat
from rl_platform.policies.spec import PolicySpec


class ChargeRange(NamedTuple):
    """The energy that batteries can take in a step, in kWh, `[batch, agent]`."""

    charge: Tensor  # the state of charge at its start
    least: Tensor  # negative: the discharge that is certain, and keeps the reserve
    most: Tensor  # the most that they can be charged


class Storage(nn.Module):
    """A conservative model of the batteries, which takes each at its lowest efficiency."""

    kept: Tensor
    floor: Tensor
    dischargeable_kwh: Tensor
    kwh_to_fill: Tensor
    knots: Tensor
    slopes: Tensor
    first_kwh: Tensor

    def __init__(self, batteries: Batteries, reserve: float) -> None:
        super().__init__()
        capacity, one_way = torch.tensor(batteries.capacity), torch.tensor(batteries.efficiency)
        charges, kwh = torch.tensor(batteries.power_curve).unbind(-1)
        # The curve is a sum of hinges, one at each point where its slope changes.
        slopes = (kwh.diff() / charges.diff()).nan_to_num()
        add_constants(
            self,
            kept=torch.tensor(batteries.kept),
            floor=torch.tensor(batteries.lowest_charge).clamp(min=reserve),
            dischargeable_kwh=capacity * one_way,
            kwh_to_fill=capacity / one_way,
            knots=charges[:, :-1],
            slopes=slopes.diff(prepend=torch.zeros(len(slopes), 1)),
            first_kwh=kwh[:, 0],
        )

    def forward(self, last_charge: Tensor) -> ChargeRange:
        charge = last_charge * self.kept
        power = self.first_kwh + ((charge.unsqueeze(-1) - self.knots).relu() * self.slopes).sum(-1)
        least = -torch.minimum(power, (charge - self.floor).relu() * self.dischargeable_kwh)
        return ChargeRange(charge, least, torch.minimum(power, (1 - charge) * self.kwh_to_fill))

    def keeping_reserve(self, charge_range: ChargeRange) -> Tensor:
        """The lowest charging energy that keeps the reserve, or refills a battery up to it."""
        return charge_range.least + (self.floor - charge_range.charge).relu() * self.kwh_to_fill


class ComfortGuard(nn.Module):
    """Clamps heating and cooling as a room gets uncomfortable, to full power at the limit."""

    warms: Tensor
    discomfort: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, thermostat: Thermostat, low: Tensor, high: Tensor) -> None:
        super().__init__()
        discomfort = torch.tensor([thermostat.too_cold, thermostat.too_hot]).T / thermostat.degrees
        add_constants(
            self, warms=torch.tensor(thermostat.warms), discomfort=discomfort, low=low, high=high
        )

    def forward(self, action: Tensor, observation: Tensor) -> Tensor:
        cold, hot = (observation @ self.discomfort).clamp(0, 1).split(1, dim=-1)
        push, span = (cold - hot) * self.warms, self.high - self.low
        return action.clamp(self.low + span * push.relu(), self.high - span * (-push).relu())


class BatteryLimits(nn.Module):
    """Applies the protocol and the shield to battery actions that would break a limit.

    The shield's priorities are comfort, then the charge below the reserve, then the import limit,
    and last the refilling of the reserve.
    """

    readings: Tensor
    draw: Tensor
    is_battery: Tensor
    kwh_per_action: Tensor
    action_per_kwh: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        cooperation = spec.cooperation
        assert cooperation
        assert cooperation.batteries
        settings, batteries = cooperation.settings, cooperation.batteries
        low, high = map(torch.from_numpy, spec.spaces.bounds)
        kwh = torch.tensor(batteries.kwh_per_action)
        readings = [batteries.load, batteries.charge, batteries.price, batteries.ratchet]
        add_constants(
            self,
            readings=torch.tensor(readings).T,
            draw=torch.tensor(batteries.other_draw),
            is_battery=torch.arange(spec.spaces.action_size) == batteries.action,
            kwh_per_action=kwh,
            action_per_kwh=torch.where(kwh > 0, 1 / kwh, 0),
            low=low[:, batteries.action].clone(),
            high=high[:, batteries.action].clone(),
        )
        self.battery, limit = batteries.action, cooperation.import_kwh
        self.allowance = (limit or 0.0) / spec.spaces.agents
        self.follows_grid = batteries.follows_grid
        self.has_other_loads = bool(self.draw.any())
        self.shields_import = settings.shield and limit is not None
        self.reserve = (settings.shield and cooperation.reserve) or 0.0
        self.storage = Storage(batteries, self.reserve)
        self.protocol = None if limit is None else make_protocol(cooperation)

    def forward(self, action: Tensor, observation: Tensor) -> Tensor:
        asked, possible, plan = self._predict(action, observation)
        reductions = torch.zeros_like(asked) if self.protocol is None else self.protocol(plan)
        falls_short = None
        if self.shields_import:
            room, excess = plan.room - reductions, plan.net - reductions - self.allowance
            needed, available = excess.sum(dim=1, keepdim=True), room.sum(dim=1, keepdim=True)
            reductions = reductions + pro_rata(room, needed, available)
            falls_short = needed > available
        adjusted = torch.where(reductions > 0, possible - reductions, asked)
        if self.follows_grid:
            adjusted = adjusted + plan.net - possible
        adjusted = adjusted * self.action_per_kwh
        if falls_short is not None and not self.reserve:
            # The batteries may hold a little more than the conservative model says.
            adjusted = torch.where(falls_short, self.low, adjusted)
        return torch.where(
            self.is_battery, adjusted.clamp(self.low, self.high).unsqueeze(-1), action
        )

    def market_accounts(self, action: Tensor, observation: Tensor) -> dict[str, Tensor]:
        assert isinstance(self.protocol, Market)
        return self.protocol.accounts(self._predict(action, observation)[-1])

    def _predict(self, action: Tensor, observation: Tensor) -> tuple[Tensor, Tensor, Plan]:
        """The kWh asked of each battery, the feasible part of that, and the resulting plan."""
        load, last_charge, price, ratchet = (observation @ self.readings).unbind(-1)
        charge_range = self.storage(last_charge)
        asked = action[..., self.battery] * self.kwh_per_action
        if self.follows_grid:
            asked = asked - load
        if self.reserve:
            asked = torch.maximum(asked, self.storage.keeping_reserve(charge_range))
        if self.has_other_loads:
            load = load + (action.abs() * self.draw).sum(-1)
        possible = asked.clamp(charge_range.least, charge_range.most)
        worth = price * (1 - charge_range.charge)  # an emptier battery bids more for its charge
        allowance = ratchet.clamp(min=self.allowance)
        room = possible - charge_range.least
        return asked, possible, Plan(load + possible, room, worth, allowance)
