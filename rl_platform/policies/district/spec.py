"""The plain data about its buildings that a district's policy is built from."""

from rl_platform.config.cooperation import CooperationSettings
from rl_platform.config.section import Section


class Batteries(Section):
    """The parameters for predicting each agent's net load. Energy is in kWh a step."""

    action: int  # which of an agent's actions moves its battery
    load: list[float]  # these four are linear in the observation: [observed value]
    charge: list[float]
    price: list[float]
    ratchet: list[float]  # the import per agent that a protocol allows, whatever the limit
    other_draw: list[list[float]]  # [agent, action], at an action of 1
    kwh_per_action: list[float]  # the rest are [agent, ...]
    capacity: list[float]
    lowest_charge: list[float]
    kept: list[float]  # the share of the charge that survives a step
    efficiency: list[float]  # one way, at its worst
    power_curve: list[list[list[float]]]  # points of (state of charge, most kWh a step)
    follows_grid: bool = False  # whether the action is a set point for load and battery together


class Thermostat(Section):
    too_hot: list[float]  # °C, linear in the observation
    too_cold: list[float]
    degrees: float  # the limit on either
    warms: list[float]  # [action]: 1 if more of it warms the room, -1 if it cools, or 0


class Cooperation(Section):
    """The settings of the channel, protocol and shield, and the district's data that they need."""

    settings: CooperationSettings
    neighbours: list[list[bool]]
    leader: int
    message: list[int]  # the features that an agent sends
    import_kwh: float | None
    reserve: float | None
    batteries: Batteries | None  # None if no protocol or shield changes their actions
    thermostat: Thermostat | None
