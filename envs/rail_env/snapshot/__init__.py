"""The railway at one moment: from a scenario's `state` table into numbers, and back."""

from rail_env.snapshot.model import Position, Snapshot, blank_fills, fleet_positions, rest_of_run_h
from rail_env.snapshot.reading import read_snapshot
from rail_env.snapshot.writing import changed_links, state_table

__all__ = [
    "Position",
    "Snapshot",
    "blank_fills",
    "changed_links",
    "fleet_positions",
    "read_snapshot",
    "rest_of_run_h",
    "state_table",
]
