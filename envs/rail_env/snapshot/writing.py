"""Write a snapshot as a `state` table."""

from collections import Counter
from collections.abc import Container, Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from rail_env import limits
from rail_env.kernel.state import IN_RELEASE, IN_SERVICE, MOVING, NOBODY, QUEUEING, RUNNING, STAGES
from rail_env.network import PORT, Network, origin_names
from rail_env.schema import Tables
from rail_env.snapshot.model import Position, Snapshot, rest_of_run_h
from rail_env.track import NO_LANE, place_numbers

Row = dict[str, Any]


def state_table(
    scenario: Tables, network: Network, snapshot: Snapshot, changed: Container[int] = ()
) -> Row:
    """Plain data, with times to the second and tonnes to the kilogram.

    A train on one of the `changed` links is given by its arrival at the terminal, and no section.
    """
    writer = _Writer(scenario, network, snapshot, changed)
    return {
        "now": writer.moment(snapshot.now_h),
        "start": None if scenario.start else scenario.hour_zero,
        "trains": list(writer.trains()),
        "stocks": list(writer.stocks()),
        "delivered": list(writer.deliveries()),
    }


def changed_links(old: Tables, new: Tables) -> set[int]:
    """The old links whose section numbers no longer apply. One extra loop keeps them valid."""
    loops = {str(link): link.loops for link in new.links}
    fitting = [[None] if link.loops is None else [link.loops, link.loops + 1] for link in old.links]
    return {
        row for row, link in enumerate(old.links) if loops.get(str(link), -1) not in fitting[row]
    }


class _Writer:
    def __init__(
        self, scenario: Tables, network: Network, snapshot: Snapshot, changed: Container[int]
    ) -> None:
        self.scenario, self.network, self.snapshot = scenario, network, snapshot
        self.changed = changed
        self.flow_names, self.places = scenario.flow_names, list(place_numbers(scenario))

    def moment(self, hour: float) -> datetime:
        return self.scenario.moment_of(0) + timedelta(seconds=round(3600 * hour))

    def trains(self) -> Iterator[Row]:
        """The state's rows for trains. One with no starting place and no trip yet gets none."""
        origins = origin_names(self.scenario)
        for name, train in zip(self.scenario.train_names, self.snapshot.trains, strict=True):
            if train.flow != NOBODY:
                flow = self._flow(train.flow)
                yield {"train": name, "flow": flow} | self._on_trip(train)
            elif train.origin < len(origins):
                arrival = self.moment(train.due_h) if train.due_h > self.snapshot.now_h else None
                yield {"train": name, "place": origins[train.origin], "arrival": arrival}

    def stocks(self) -> Iterator[Row]:
        stocks = self.network.stocks
        usable_t = self.snapshot.stock_base_t + stocks["refill_t_per_h"] * self.snapshot.now_h
        held = ((each, stock) for each in self.scenario.terminals for stock in each.stocks)
        for (terminal, stock), tonnes in zip(held, usable_t, strict=True):
            stock_t = tonnes if terminal.kind == "mine" else stock.capacity_t - tonnes
            stock_t = float(np.clip(round(stock_t, 3), 0, stock.capacity_t))
            yield {"terminal": terminal.name, "product": stock.product, "stock_t": stock_t}

    def deliveries(self) -> Iterator[Row]:
        names = [row.name for row in self.scenario.demand]
        uses = Counter((row["flow"], names[row["row"]]) for row in self.network.demand)
        for number, flow in enumerate(self.network.flows):
            spare_t = self.snapshot.delivered_t[number]
            for index in range(flow["first_row"], flow["stop_row"]):
                fill, row = self.snapshot.fills[index], self.network.demand["row"][index]
                if filled_t := round(fill["on_time_t"] + fill["late_t"], 3):
                    spare_t -= filled_t
                    yield {
                        "flow": self._flow(number),
                        "demand": (uses[number, names[row]] == 1 and names[row]) or int(row + 1),
                        "delivered_t": filled_t,
                        "late_t": round(fill["late_t"], 3),
                        "late_h": round(fill["late_h"], 3),
                    }
            if round(spare_t, 3) > 0:
                yield {"flow": self._flow(number), "delivered_t": round(spare_t, 3)}

    def _flow(self, number: int) -> str | int:
        """How to refer to a flow: by name, which survives sorting, or by number if that is long."""
        name = self.flow_names[number]
        return name if len(name) <= limits.NAME_LENGTH else number + 1

    def _on_trip(self, train: Position) -> Row:
        end, stage = divmod(train.phase, STAGES)
        flow, due = self.network.flows[train.flow], self.moment(train.due_h)
        terminal = self.places[flow["terminal"][end]]
        row: Row = {"load_t": train.load_t if end == PORT or stage >= IN_SERVICE else None}
        if stage == IN_SERVICE:
            return row | {"place": terminal, "service_end": due}
        if stage == QUEUEING:
            return row | {"place": terminal, "arrival": due}
        if stage == IN_RELEASE and not len(self.network.lanes):
            return row | {"arrival": self.moment(train.due_h + flow["loaded_h"])}
        if stage == IN_RELEASE:
            lane = self.network.routes[flow["terminal"][PORT], flow["terminal"][end]]
            train = train._replace(phase=PORT * STAGES + RUNNING, lane=lane)
        if train.lane == NO_LANE:
            return row | {"arrival": due, "place": terminal if len(self.network.lanes) else None}
        if self.network.lanes["link"][train.lane] in self.changed:
            goes_on_h = max(train.due_h, self.snapshot.now_h)
            return row | {"arrival": self.moment(goes_on_h + rest_of_run_h(self.network, train))}
        return row | self._on_line(train.lane, train.status == MOVING) | {"arrival": due}

    def _on_line(self, number: int, moving: bool) -> Row:
        """The cells that place a train on a link. They stay valid if the link gains a loop."""
        lane, backward = self.network.lanes[number], number % 2
        row = {"link": str(self.scenario.links[lane["link"]])}
        section = int(self.network.lanes[number | 1]["sections_ahead"])  # from the link's `from`
        if moving:
            return row | {"section": section + 1 if lane["single_track"] else None}
        if lane["behind"] != NO_LANE:
            return row | {"loop": int(section + backward)}
        return row | {"place": self.places[self.network.lanes[number ^ 1]["far_place"]]}
