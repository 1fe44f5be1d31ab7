"""Refuse values that no building could have, such as the -999 that stands for no reading."""

import re

import pandas as pd

from citylearn_env.data.units import names_price_unit
from citylearn_env.errors import DatasetError
from citylearn_env.importer.channels import Channel

MOST_KW = 1e6
DIRTIEST_KG_PER_KWH = 5
USUAL_PRICES = (0.002, 3)  # per kWh; beyond these, a price is likelier to be in another unit
INVERTER_STANDBY_KW = 0.1
HOTTEST_USUAL_C = 55
WEATHER_RANGES = {
    "temperature": (-90, 90, "°C"),
    "humidity": (0, 105, "%"),
    "diffuse": (-20, 2000, "W/m²"),
    "direct": (-20, 2000, "W/m²"),
}
_PLACEHOLDER = re.compile(r"9{3,}8?|3276[78]|6553[45]|1677721[56]|214748364[78]|429496729[456]")
_REMEDY = "Correct it, or empty the cell and give --fill-gaps."


def check_power(channel: Channel, role: str, readings: pd.DataFrame, kw: pd.Series) -> None:
    lowest = 0.0
    if role == "solar":  # an inverter draws a little at night
        lowest = -max(INVERTER_STANDBY_KW, 0.05 * kw.max())
    signed = f" If it is negative for exports, give --column 'net={channel.heading}'."
    for each in readings[kw < lowest].itertuples() if role != "net" else ():
        raise channel.error(
            each.line,
            f"'{channel.heading}' is {each.value:g}. Give load, solar, import and export as "
            f"positive numbers. {_REMEDY}{signed if role in ('load', 'import') else ''}",
        )
    size = kw.abs()
    jump = _jump_ratio(size)
    is_absurd = (size > MOST_KW) | ((jump > 30) & (size > 200)) | ((jump > 200) & (size > 50))
    for index in readings.index[is_absurd | ((jump > 5) & _is_placeholder(readings, jump > 5))]:
        raise channel.error(
            readings["line"][index],
            f"'{channel.heading}' is {readings['value'][index]:g}, or {size[index]:,.0f} kW, far "
            f"beyond its other readings. {_REMEDY}",
        )


def check_price_unit(channel: Channel, role: str, prices: pd.Series) -> None:
    """Refuse prices per kWh whose size suggests a unit other than the one that was assumed."""
    usual, heading = prices.abs().quantile(0.75), channel.heading
    if not names_price_unit(channel.name) and usual > USUAL_PRICES[1]:
        raise DatasetError(
            f"{channel.path}: '{heading}' has no unit, and {usual:g} is implausible per kWh. Give "
            f"--column '{role}_per_mwh={heading}', or {role}_ct_per_kwh or {role}_per_kwh."
        )
    # A dataset remembers --column, and a later file may have the same heading in another unit.
    if channel.named and "mwh" in channel.named.unit and 0 < prices.abs().max() < USUAL_PRICES[0]:
        raise DatasetError(
            f"{channel.path}: '{heading}' is too small to be per MWh. If it is per kWh, give "
            f"--column '{role}_per_kwh={heading}'."
        )


def check_level(channel: Channel, role: str, readings: pd.DataFrame, values: pd.Series) -> None:
    if role == "carbon":
        wrong = ~values.between(0, DIRTIEST_KG_PER_KWH)
        advice = "kg of CO₂ per kWh can't be right. If it is in grams, name it carbon_g_per_kwh."
    elif role in WEATHER_RANGES:
        lowest, highest, unit = WEATHER_RANGES[role]
        wrong, advice = ~values.between(lowest, highest), f"{unit} can't be right. {_REMEDY}"
        if role == "temperature" and values.quantile(0.75) > HOTTEST_USUAL_C:
            wrong = values > HOTTEST_USUAL_C
            advice = "°C can't be right. If it is in °F, name it temperature_f."
    else:  # prices do spike, so only a placeholder or a 1000-fold jump is refused
        jump = _jump_ratio(values.abs())
        wrong = (jump > 1000) | _is_placeholder(readings, jump > 5)
        advice = f"per kWh is far beyond the other prices. {_REMEDY}"
    for index in readings.index[wrong]:
        raise channel.error(
            readings["line"][index], f"'{channel.heading}': {values[index]:g} {advice}"
        )


def _jump_ratio(size: pd.Series) -> pd.Series:
    """How far each value stands out: the largest ratio between sorted neighbours up to it.

    Only the top fifth of the values is examined. The others get 1.
    """
    ranked = size[size > 0].sort_values()
    top = ranked.iloc[max(len(ranked) * 4 // 5 - 1, 0) :]
    return (top / top.shift()).cummax().reindex(size.index).fillna(1.0)


def _is_placeholder(readings: pd.DataFrame, among: pd.Series) -> pd.Series:
    values = readings["value"].abs()
    digits = {each: f"{each:.12g}".replace(".", "") for each in values[among].unique()}
    return among & values.isin([each for each in digits if _PLACEHOLDER.fullmatch(digits[each])])
