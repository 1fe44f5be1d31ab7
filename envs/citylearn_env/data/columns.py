"""CityLearn's names for its data, today's and the older ones."""

import re

LOAD = "non_shiftable_load"
SOLAR = "solar_generation"
NET = "net_electricity_consumption"
SOC = "electrical_storage_soc"
BATTERY = "electrical_storage"
PRICE = "electricity_pricing"
EXPORT_PRICE = "export_price"
MINUTES = "minutes"
DISTRICT_PEAK = "district_peak_today"
CARBON = "carbon_intensity"
DAYLIGHT_SAVING = "daylight_savings_status"
TEMPERATURE = "indoor_dry_bulb_temperature"
COOLING_SET_POINT = f"{TEMPERATURE}_cooling_set_point"
HEATING_SET_POINT = f"{TEMPERATURE}_heating_set_point"

DAY_MINUTES = 24 * 60
HOLIDAY = 8  # CityLearn's day type, after Monday (1) to Sunday (7)
CALENDAR = {"month": (1, 12), "day_type": (1, HOLIDAY), "hour": (0, 24)}
THERMAL_DEMANDS = ("dhw_demand", "cooling_demand", "heating_demand")
COMFORT = (TEMPERATURE, COOLING_SET_POINT, "occupant_count")
WEATHER = (
    "outdoor_dry_bulb_temperature",
    "outdoor_relative_humidity",
    "diffuse_solar_irradiance",
    "direct_solar_irradiance",
)
FORECAST_HOURS = {"predicted_1": 6, "predicted_2": 12, "predicted_3": 24}


def last_action(name: str) -> str:
    return f"last_{name}_action"


def with_forecasts(*names: str) -> tuple[str, ...]:
    return tuple(
        column for name in names for column in (name, *(f"{name}_{end}" for end in FORECAST_HOURS))
    )


# A building's four files, by their keys in the schema.
REQUIRED = {
    "energy_simulation": (*CALENDAR, LOAD, SOLAR, *THERMAL_DEMANDS),
    "weather": with_forecasts(*WEATHER),
    "pricing": with_forecasts(PRICE),
    "carbon_intensity": (CARBON,),
}
EXPORT_FILE = "export_pricing"  # a file of our own, as citylearn refuses extra price columns
FILES = REQUIRED | {EXPORT_FILE: (EXPORT_PRICE,)}
OPTIONAL = {
    "energy_simulation": (
        MINUTES,
        "seconds",
        DAYLIGHT_SAVING,
        TEMPERATURE,
        COOLING_SET_POINT,
        HEATING_SET_POINT,
        "average_unmet_cooling_setpoint_difference",
        "indoor_relative_humidity",
        "occupant_count",
        "hvac_mode",
        "power_outage",
        "comfort_band",
    )
}

_RENAMED = {
    **{f"predicted_{hours}h": ending for ending, hours in FORECAST_HOURS.items()},
    f"{TEMPERATURE}_set_point": COOLING_SET_POINT,
    f"{TEMPERATURE}_delta": f"{TEMPERATURE}_cooling_delta",
}
_OLD_NAME = re.compile(rf"({'|'.join(_RENAMED)})\b")


def respell(text: str) -> str:
    """The text with every older name replaced by today's."""
    return _OLD_NAME.sub(lambda match: _RENAMED[match[0]], text)


# Up to version 2.1, files had headings in words, with their units.
_IN_WORDS = {
    "indoor_temperature": TEMPERATURE,
    "average_unmet_cooling_setpoint_difference": "average_unmet_cooling_setpoint_difference",
    "indoor_relative_humidity": "indoor_relative_humidity",
    "equipment_electric_power": LOAD,
    "dhw_heating": "dhw_demand",
    "cooling_load": "cooling_demand",
    "heating_load": "heating_demand",
    "solar_generation": SOLAR,
    "occupant_count": "occupant_count",
    "temperature_set_point": COOLING_SET_POINT,
    "cooling_set_point": COOLING_SET_POINT,
    "heating_set_point": HEATING_SET_POINT,
    "hvac_mode": "hvac_mode",
    "outdoor_drybulb_temperature": WEATHER[0],
    "outdoor_relative_humidity": WEATHER[1],
    "relative_humidity": WEATHER[1],
    "diffuse_solar_radiation": WEATHER[2],
    "direct_solar_radiation": WEATHER[3],
    "electricity_pricing": PRICE,
    "kg_co2": CARBON,
}
_OLD_HEADING = re.compile(
    rf"(?:(6|12|24)h_prediction_)?({'|'.join(_IN_WORDS)})"
    r"(?:_(?:c|kwh|(?:w_)?per_(?:kwh?|m2)|people|off_per_cooling_per_heating))?"
)


def todays_name(heading: str) -> str:
    """A column's name, from the plain name of its heading in any version."""
    if not (match := _OLD_HEADING.fullmatch(heading)):
        return respell(heading)
    return respell(_IN_WORDS[match[2]] + (f"_predicted_{match[1]}h" if match[1] else ""))
