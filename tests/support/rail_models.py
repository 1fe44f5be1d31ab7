"""`.dill` files as other programs write them."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import dill


class LeavesAFile:
    """Unpickled in the ordinary way, it creates a file."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return open, (str(self.path), "w")


def railroad_des_model(
    name_key: str = "name", demands_on: str | None = None, protocol: int = 4, **extras: Any
) -> bytes:
    """A model in RailroadDES's layout, with its classes and a function stored by value."""

    def node(name: str, volume: float, rate: float, slots: int, replenisher: Any) -> Any:
        return _object(
            "Node",
            stocks={"soy": _object("Stock", capacity=60_000, _volume=volume)},
            process_units=[_object("Unit", rates={"soy": _object("Rate", rate=rate)})] * slots,
            replenisher=replenisher,
            maneuvering_constraint_factory=_object(
                "Factory", post_operation_time=timedelta(hours=5)
            ),
            **{name_key: name},
        )

    replenisher = _object("Replenisher", replenish_rates={"soy": _object("Rate", rate=100)})
    transit = _object(
        "TransitTime",
        load_origin="Leão",
        load_destination="Santos",
        loaded_time=timedelta(days=1, minutes=30),
        empty_time=timedelta(hours=10),
    )
    flow = _object("Flow", origin="Leão", destination="Santos", product="soy")
    demands = {"demands": [_object("Demand", volume=50_000, flow=flow)]}
    state = {
        "mesh": _object(
            "RailroadMesh",
            load_points=(node("Leão", 9000, 1000, 2, replenisher),),
            unload_points=(node("Santos", 0, 600, 1, None),),
            transit_times=[transit],
        ),
        "trains": [
            _object("Train", load_system=_object("LoadSystem", capacity=capacity))
            for capacity in (6000, 6000, 4000)
        ],
        "clock": datetime(2025, 1, 1),
        "on_arrival": lambda train: train,
        **({demands_on: _object("Router", **demands)} if demands_on else demands),
    }
    return dill.dumps(_object("Railroad", **state | extras), protocol, recurse=True)


def _object(class_name: str, /, **state: Any) -> Any:
    instance = type(class_name, (), {"__module__": "__main__"})()
    vars(instance).update(state)
    return instance
