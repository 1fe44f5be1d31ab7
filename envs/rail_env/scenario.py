"""A scenario whose tables have been checked against each other."""

from typing import Self

from pydantic import model_validator

from rail_env.checks import check_scenario
from rail_env.network import flow_demand_t
from rail_env.schema import Tables


class Scenario(Tables):
    """A railway, its demand and its fleet. Every instance has passed all the checks."""

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        check_scenario(self)
        return self

    @property
    def flow_demand_t(self) -> list[float]:
        """Each flow's demand up to the horizon, dated or not."""
        return flow_demand_t(self)
