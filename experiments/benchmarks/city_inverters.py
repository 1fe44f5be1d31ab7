"""What `mpc` saves with each inverter, for a made-up school and shop under a demand charge."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from citylearn_env import Baselines, DistrictSettings
from rl_platform.reports.tables import Table

sys.path.append(str(Path(__file__).parents[2] / "tests" / "support"))
from school_and_shop import SEASONS, TARIFF, bills_under, school_and_shop

CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "no battery": ("no-battery", {}),
    "fixed-power": ("mpc", {}),
    "grid-following": ("mpc", {"inverter": "grid-following"}),
    "delay=false": ("mpc", {"delay": False}),
}


def main(seed: Annotated[int, typer.Option(help="Of the clouds and the loads.")] = 1) -> None:
    dataset = school_and_shop(seed=seed)
    bills = {name: bills_under(rule, dataset, **more) for name, (rule, more) in CASES.items()}
    lowest = Baselines(dataset, DistrictSettings(tariff=TARIFF)).plan.total_cost
    bound = bills["no battery"]["total"].sum() - lowest
    rows = [
        [
            name,
            f"{own['saving'].sum():,.0f}",
            f"{own['saving'].sum() / bound:.1%}",
            f"{own['demand'].sum():,.0f}",
            f"{own['peak_kw']['school', 'spring', '2025-04']:.1f}",
        ]
        for name, own in bills.items()
    ]
    headings = ["", "saving", "of the bound", "demand charges", "school's April peak, kW"]
    print(Table(f"A year, with a bound of {bound:,.0f}", headings, rows))

    rows = []
    for name, buildings in (
        ("both", ["school", "shop"]),
        ("school", ["school"]),
        ("shop", ["shop"]),
    ):
        following, at_once = (
            bills[case].loc[buildings].groupby("season")["saving"].sum()
            for case in ("grid-following", "delay=false")
        )
        rows.append([name, *(f"{following[each] / at_once[each]:.1%}" for each in SEASONS)])
    print(Table("Grid-following's saving, as a share of delay=false's", ["", *SEASONS], rows))


if __name__ == "__main__":
    typer.run(main)
