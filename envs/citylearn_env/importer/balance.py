"""Work out a building's load and PV from the flows that its meter file gives."""

from typing import NamedTuple

import numpy as np

from citylearn_env.errors import DatasetError
from citylearn_env.importer.options import ImportOptions
from citylearn_env.importer.sources import Source

TOLERANCE = 0.05  # the share of the load by which meters that are out of step may disagree


class Balance(NamedTuple):
    """In kW at each step. Of a net load alone, `load` is the import and `solar` the export."""

    load: np.ndarray
    solar: np.ndarray
    is_net_only: bool


def balance_of(source: Source, kw: dict[str, np.ndarray], options: ImportOptions) -> Balance:
    """Work out the load and PV from `kw`, which has each role's mean power in each step."""
    if not {"load", "solar"} <= {each.role for each in options.namings if not each.is_none}:
        kw = _with_grid_flows_named(source, kw)
    zeros = np.zeros_like(next(iter(kw.values())))
    # What the building would have taken from the grid without the battery that it may have had.
    net = kw.get("net", kw.get("import", zeros) - kw.get("export", zeros))
    net = net + kw.get("discharge", zeros) - kw.get("charge", zeros)
    is_net_only = False
    if "solar" in kw:
        solar = kw["solar"]
    elif "load" in kw:
        solar = kw["load"] - net if kw.keys() & {"import", "net"} else zeros
    else:
        solar = kw.get("export", (-net).clip(0))
        is_net_only = bool(solar.any())
    load = kw.get("load", net + solar)

    has_pv = solar.sum() > (0 if "solar" in kw else TOLERANCE * load.sum())
    is_known = {"load", "solar"} <= kw.keys() or kw.keys() & {"export", "net"}
    if has_pv and not is_known and not options.denies("export"):
        remedy = "Download the export too."
        if source.left_out:
            remedy = f"Name the export's column, as in --column 'export={source.left_out[0]}'."
        raise DatasetError(
            f"{source.path}: has import and PV but no export, so it can't tell how much of the PV "
            f"was used. {remedy} If the site never exports, give --column export=none."
        )
    if not is_net_only and -load.clip(max=0).sum() > TOLERANCE * np.abs(load).sum():
        raise DatasetError(
            f"{source.path}: exports more than its PV makes. Give each column's role and unit "
            "with --column, or read the net load alone with --column solar=none."
        )
    # An inverter draws a little at night, and meters out of step can leave a load below 0.
    return Balance(load.clip(0) - solar.clip(max=0), solar.clip(0) - load.clip(max=0), is_net_only)


def _with_grid_flows_named(source: Source, kw: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Relabel a 'load' and 'solar' that are really the grid import and export.

    Utilities often call these 'consumption' and 'generation'. The sign is that an import is 0 while
    the building exports, and a load is not.
    """
    outflow = next((role for role in ("solar", "export") if role in kw), None)
    if "load" not in kw or outflow is None or kw.keys() & {"import", "net"}:
        return kw
    exporting = kw[outflow] > 0
    stops = np.mean(kw["load"][exporting] == 0) if exporting.any() else 0.0
    if outflow == "solar" and (stops < 0.3 or not kw["load"].any()):
        return kw
    if exporting.any() and not stops:
        (heading, *_) = (each.heading for each in source.series if each.role == "load")
        raise DatasetError(
            f"{source.path}: has load and export but neither PV nor import, so its net load is "
            f"not known. Add either, or if '{heading}' is the import, give "
            f"--column 'import={heading}'."
        )
    return {{"load": "import", outflow: "export"}.get(role, role): kw[role] for role in kw}
