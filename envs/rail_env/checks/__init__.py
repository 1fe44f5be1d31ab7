"""Checks that span a scenario's tables."""

from rail_env.checks.railway import check_scenario

__all__ = ["check_scenario"]
