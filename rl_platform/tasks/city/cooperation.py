"""A district's graph, batteries and limits, as plain data for a policy's cooperation stages."""

from itertools import chain

import numpy as np

from citylearn_env import Dataset, Districts
from citylearn_env.data import columns
from citylearn_env.simulation.district_plan import FORECAST, PLANNED_IMPORT
from rl_platform.config.cooperation import CooperationSettings
from rl_platform.core.errors import UserError
from rl_platform.policies.district.spec import Batteries, Cooperation, Thermostat
from rl_platform.tasks.city.stages import difference, feature_names

WARMS = {"heating_device": 1.0, "cooling_or_heating_device": 1.0, "cooling_device": -1.0}
NET_LOAD = (columns.LOAD, columns.SOLAR)


def require_known_names(settings: CooperationSettings, dataset: Dataset) -> None:
    graph, leader = settings.neighbours or {}, [] if settings.leader is None else [settings.leader]
    dataset.require_buildings(leader, "env.cooperation.leader")
    dataset.require_buildings(chain(graph, *graph.values()), "env.cooperation.neighbours")


def describe(districts: Districts, settings: CooperationSettings) -> Cooperation | None:
    """The cooperation spec for these buildings, or None if cooperation is off."""
    if settings.is_off:
        return None
    limits, names = districts.settings.limits, districts.building_names
    if settings.protocol in ("consensus", "market") and limits.import_kw is None:
        raise UserError(
            f"env.cooperation.protocol: {settings.protocol} shares out the district's connection. "
            "Give its size as env.district.limits.import_kw."
        )
    if settings.ratchet and (settings.protocol == "none" or limits.import_kw is None):
        raise UserError(
            "env.cooperation.ratchet: it loosens a protocol's limit. Set env.cooperation.protocol "
            "and env.district.limits.import_kw."
        )
    if settings.shield and not limits.any:
        raise UserError(
            "env.cooperation.shield: there is no limit to keep. Set env.district.limits.import_kw, "
            ".reserve or .comfort."
        )
    if settings.shield and limits.reserve and districts.settings.follows_grid:
        raise UserError(
            "env.cooperation.shield: no set point can keep a reserve, since a grid-following "
            "inverter covers any rise in the load. Set the batteries' depth_of_discharge instead."
        )
    import_kwh = None if limits.import_kw is None else districts.limit_checker.bounds.import_kwh
    settles_import = import_kwh is not None and (settings.shield or settings.protocol != "none")
    moves_batteries = settles_import or (settings.shield and limits.reserve)
    comfort = limits.comfort if settings.shield else None
    return Cooperation(
        settings=settings,
        neighbours=_links(names, settings.neighbours).tolist(),
        leader=names.index(settings.leader) if settings.leader in names else 0,
        message=[] if settings.channel == "none" else _message(districts),
        import_kwh=import_kwh,
        reserve=limits.reserve,
        batteries=_batteries(districts, settings.ratchet) if moves_batteries else None,
        thermostat=_thermostat(districts, comfort) if comfort else None,
    )


def _links(names: list[str], graph: dict[str, list[str]] | None) -> np.ndarray:
    """The adjacency matrix: a ring if there is no graph, or it names none of the buildings."""
    others = ~np.eye(len(names), dtype=bool)
    if graph is None or (graph and set(graph).isdisjoint(names)):
        links = np.roll(~others, 1, axis=1)
    else:
        links = np.array([[other in graph.get(name, ()) for other in names] for name in names])
    return (links | links.T) & others


def _message(districts: Districts) -> list[int]:
    own = [columns.SOC, *map(columns.last_action, districts.action_names)]
    _require_observed(districts, "channel", *NET_LOAD, *own)
    features = feature_names(districts)
    return [features.index(NET_LOAD), *map(features.index, own)]


def _batteries(districts: Districts, ratchet: bool) -> Batteries:
    if columns.BATTERY not in districts.action_names:
        raise UserError(
            f"env.cooperation: {districts.dataset.name} controls no batteries, by which a protocol "
            "or the shield would keep the limits. Leave both off."
        )
    _require_observed(districts, "shield or .protocol", *NET_LOAD, columns.SOC)
    names, batteries = districts.observation_names, districts.batteries
    hours = districts.dataset.step_hours
    capacity = batteries["capacity"] * (districts.battery_limit > 0)
    follows_grid = districts.settings.follows_grid
    curves = batteries["power_by_soc"]
    # Short curves repeat their last point, to be as long as the longest.
    points = np.minimum(np.arange(max(2, curves["knots"].max())), curves["knots"][:, None] - 1)
    charges, shares = (np.take_along_axis(curves[axis], points, axis=1) for axis in "xy")
    kwh = shares.clip(0, 1) * batteries["power"][:, None] * hours
    return Batteries(
        action=districts.action_names.index(columns.BATTERY),
        load=_coming_load(districts).tolist(),
        charge=np.equal(names, columns.SOC).astype(float).tolist(),
        price=np.equal(names, columns.PRICE).astype(float).tolist(),
        ratchet=(np.equal(names, columns.DISTRICT_PEAK) * float(ratchet)).tolist(),
        other_draw=(districts.hvac_kw * hours).tolist(),
        kwh_per_action=((capacity > 0 if follows_grid else capacity) * hours).tolist(),
        capacity=capacity.tolist(),
        lowest_charge=batteries["min_soc"].tolist(),
        kept=(1 - batteries["standby_loss"] * hours).tolist(),
        efficiency=np.where(capacity > 0, np.sqrt(batteries["worst_efficiency"]), 1).tolist(),
        power_curve=np.stack([charges, kwh], axis=-1).tolist(),
        follows_grid=follows_grid,
    )


def _coming_load(districts: Districts) -> np.ndarray:
    """The weights of the observed values that best foretell the coming step's load less PV."""
    names = districts.observation_names
    if PLANNED_IMPORT in names and districts.engine_name == "fast":
        return np.equal(names, FORECAST).astype(float)
    return difference(names, *NET_LOAD)


def _thermostat(districts: Districts, degrees: float) -> Thermostat:
    _require_observed(districts, "shield", columns.TEMPERATURE, columns.COOLING_SET_POINT)
    names = districts.observation_names
    # Older datasets have one set point for both.
    lower = columns.HEATING_SET_POINT
    lower = lower if lower in names else columns.COOLING_SET_POINT
    return Thermostat(
        too_hot=difference(names, columns.TEMPERATURE, columns.COOLING_SET_POINT).tolist(),
        too_cold=difference(names, lower, columns.TEMPERATURE).tolist(),
        degrees=degrees,
        warms=[WARMS.get(name, 0.0) for name in districts.action_names],
    )


def _require_observed(districts: Districts, setting: str, *names: str) -> None:
    for name in names:
        if name not in districts.observation_names:
            raise UserError(
                f"env.cooperation.{setting}: it needs the observation '{name}'. "
                f"Make that active in the schema of {districts.dataset.name}."
            )
