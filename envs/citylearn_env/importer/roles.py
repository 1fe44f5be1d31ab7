"""Decide which of a file's channels is the load, the PV, the price and so on."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from citylearn_env.data.units import price_scale, spelling, unit_in
from citylearn_env.errors import DatasetError
from citylearn_env.importer import vocabulary
from citylearn_env.importer.channels import Channel, Recording
from citylearn_env.importer.options import Naming
from citylearn_env.importer.vocabulary import CONSUMPTION, ROLES, is_plain, role_of

Roles = dict[str, list[Channel]]  # several channels of one role add up

# For each kind of file: the roles of which it needs one, and the column that an error suggests.
_NEEDED = {
    "meter": (CONSUMPTION, "load_kwh"),
    "prices": (("price", "export_price"), "price"),
    "carbon": (("carbon",), "carbon_kg_per_kwh"),
    "weather": (("temperature", "humidity", "diffuse", "direct"), "temperature_c"),
}


def assign_roles(recording: Recording, kind: str, namings: Sequence[Naming]) -> Roles:
    kinds = {kind, "prices"} if kind == "meter" else {kind}
    namings = [each for each in namings if ROLES.get(each.role) in kinds]
    roles: Roles = defaultdict(list)
    unnamed = []
    for channel in recording.channels:
        naming = next((each for each in namings if each.names(channel.heading)), None)
        if naming:
            roles[naming.role].append(_with_unit(channel, naming))
        else:
            unnamed.append(channel)

    settled = {*roles, *(each.role for each in namings if each.is_none)}
    if roles.keys() & CONSUMPTION:
        settled |= {*CONSUMPTION}
    candidates: Roles = defaultdict(list)
    for channel in unnamed:
        role = role_of(channel.name, kind)
        if role and ROLES[role] in kinds and role not in settled:
            candidates[role].append(channel)
    _drop_redundant(candidates, {*roles})
    roles |= {role: _choose(recording, role, found) for role, found in candidates.items()}

    needed, usual_name = _NEEDED[kind]
    if not roles.keys() & needed:
        # Beside an export, a meter's plain 'energy' is its import.
        role = "import" if "export" in roles and "solar" not in roles else needed[0]
        roles[role] = _generic_values(recording, unnamed, kind, usual_name)
    return {
        role: [_with_preamble(each, recording.preamble, role) for each in channels]
        for role, channels in roles.items()
    }


def _drop_redundant(candidates: Roles, named: set[str]) -> None:
    """Drop the channels that are not needed to work out the whole load and the PV."""
    present = {*candidates, *named}
    if present & {"import", "net"} and not any(
        is_plain(c.name) for c in candidates.get("load", [])
    ):
        candidates.pop("load", None)  # 'heat pump consumption' is only a part of the load
    if not any(is_plain(each.name) for each in candidates.get("net", [])):
        candidates.pop("net", None)
    present = {*candidates, *named}
    redundant = []
    if {"load", "solar"} <= present:
        redundant = ["import", "export", "net", "charge", "discharge"]
    elif "load" in present and not present & {"import", "net"}:
        redundant = ["charge", "discharge"]
    elif "net" in present:
        redundant = ["net"] if {"import", "export"} <= present else ["import", "export"]
    for role in redundant:
        candidates.pop(role, None)


def _choose(recording: Recording, role: str, found: list[Channel]) -> list[Channel]:
    """Pick among several channels for one role. Tariff bands and phases are all kept, to add up.

    An unqualified heading is preferred, as are energy over power and prices that include tax.
    """

    def narrowed(better: list[Channel]) -> list[Channel]:
        return better or found

    if ROLES[role] == "meter":
        found = narrowed([each for each in found if is_plain(each.name)])
        found = narrowed([each for each in found if each.unit and each.unit.is_energy])
        found = narrowed([each for each in found if not vocabulary.is_part(each.name)])
        qualifiers = {vocabulary.qualifiers_of(each.name) for each in found}
        if len(qualifiers) == 1 and vocabulary.is_part(found[0].name):
            return found
        found = narrowed([each for each in found if re.search("total|gesamt", each.name)])
    else:
        found = narrowed([each for each in found if not re.search("_exc?l?_|forecast", each.name)])
    if len(found) > 1:
        headings = ", ".join(f"'{each.heading}'" for each in found[:8])
        raise DatasetError(
            f"{recording.path}: several columns could be the {role.replace('_', ' ')}: {headings}. "
            f"Choose with --column {role}=HEADING, or leave it out with --column {role}=none."
        )
    return found


def _generic_values(
    recording: Recording, channels: list[Channel], kind: str, name: str
) -> list[Channel]:
    """A file's one column of values, or its phases, under a heading such as 'Energy'."""
    generic = [each for each in channels if vocabulary.is_generic(each.name)]
    generic = [each for each in generic if is_plain(each.name) or kind != "meter"]
    if len(generic) > 1:
        generic = [each for each in generic if each.unit and each.unit.is_energy]
    is_output = any(
        is_plain(cell) and role_of(cell) in ("solar", "export") for cell in recording.preamble
    )
    is_one = len(generic) == 1 or (generic and all(vocabulary.is_part(c.name) for c in generic))
    if not is_one or kind == "weather" or (kind == "meter" and is_output):
        found = ", ".join(f"'{each.heading}'" for each in recording.channels[:20]) or "none"
        raise DatasetError(
            f"{recording.path}: the column '{name}' is missing. Say which holds it, with "
            f"--column {name}=HEADING. Those with numbers are: {found}."
        )
    return generic


def _with_unit(channel: Channel, naming: Naming) -> Channel:
    """Add the unit from `--column`, unless the file gives the meter's unit itself."""
    if ROLES[naming.role] == "meter" and channel.unit:
        return channel
    return replace(channel, name="_".join(filter(None, [channel.name, naming.unit])), named=naming)


def _with_preamble(channel: Channel, preamble: list[str], role: str) -> Channel:
    """Apply a unit given above the header to a column that has none."""
    worded = [cell for cell in preamble if not re.search(r"\d", cell)]
    if ROLES[role] == "meter" and not unit_in(spelling(channel.heading)):
        units = {unit.symbol.lower() for unit in map(unit_in, worded) if unit}
        lacks_unit = channel.unit is None or channel.named is not None
    else:
        units = {cell for cell in worded if "wh" in cell and price_scale(cell) != 1}
        lacks_unit = ROLES[role] == "prices" and not re.search("wh", channel.name)
    if lacks_unit and len(units) == 1:
        return replace(channel, name=f"{channel.name}_{units.pop()}")
    return channel
