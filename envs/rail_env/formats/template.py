"""What makes a saved workbook a template: a note on every heading, and examples in empty sheets."""

from typing import NamedTuple


class Hint(NamedTuple):
    note: str
    example: object = None


_FLOW = "A flow's number, or its name, such as Pit to Quay (coal)."
_TRAIN = "A train's name, or its number, counted from 1 down the fleet sheet."
_HOUR = "Hours from the start, or a date if the scenario sheet has a start."
_PRODUCT = "Blank if there is only one."
_SPREAD = "0.1 or 10% means up to a tenth more or less."

HINTS: dict[str, dict[str, Hint]] = {
    "scenario": {
        "format_version": Hint("Leave it as it is."),
        "name": Hint("The title of reports."),
        "horizon_days": Hint("How many days the plan covers."),
        "start": Hint("The date and time of hour 0, such as 2026-03-01 00:00. Optional."),
        "warm_up_days": Hint("Days of running before hour 0, so that trains are under way."),
    },
    "terminals": {
        "name": Hint("One row for each place that loads or unloads."),
        "kind": Hint("mine if it loads, port if it unloads."),
        "rate_t_per_h": Hint("Tonnes an hour, of one slot."),
        "slots": Hint("How many trains it serves at once."),
        "release_h": Hint("Hours that a train stays after its service."),
    },
    "stocks": {
        "terminal": Hint("A terminal with no row here has no limit.", "Pit"),
        "product": Hint(_PRODUCT, "coal"),
        "initial_t": Hint("Tonnes at hour 0.", 9000),
        "capacity_t": Hint("The most that it holds.", 40000),
        "refill_t_per_h": Hint("At a mine: tonnes that come in each hour.", 200),
        "drain_t_per_h": Hint("At a port: tonnes that leave each hour."),
    },
    "junctions": {"name": Hint("A place where links meet, and no train is served.", "Crossing")},
    "links": {
        "from": Hint("A terminal or junction. Trains use a link both ways."),
        "to": Hint("The other end."),
        "loaded_h": Hint("Hours for a loaded train that is not held up."),
        "empty_h": Hint("Hours for an empty train that is not held up."),
        "loops": Hint("Passing loops, if it is single track, such as 3. Blank means no limit."),
        "clearance_h": Hint("Hours that a single-track section stays closed after each train."),
    },
    "flows": {
        "mine": Hint("Where it loads. Flows are numbered from 1 down this sheet."),
        "port": Hint("Where it unloads."),
        "demand_t": Hint("Tonnes wanted by the horizon. Rows in the demand sheet replace it."),
        "product": Hint(_PRODUCT),
        "priority": Hint("What each tonne counts for, beside other flows."),
    },
    "demand": {
        "flow": Hint(f"One row for each quota or ship. {_FLOW}", 1),
        "tonnes": Hint("Tonnes wanted.", 60000),
        "due_h": Hint(f"When they are due. {_HOUR} A date alone means 00:00.", 480),
        "from_h": Hint(f"When the row opens. {_HOUR}", 360),
        "late_share": Hint("What late tonnes still count for, from 0 to 1.", 0.5),
        "name": Hint("The ship or quota, for reports. Optional.", "MV Aurora"),
    },
    "fleet": {
        "capacity_t": Hint("Tonnes in one train. One row for each kind of train."),
        "count": Hint("How many there are."),
        "start": Hint("Where they begin. If blank, at the port of their first flow."),
        "available_h": Hint(f"When they begin. {_HOUR}"),
        "names": Hint("One for each train, such as G1, G2, G3. Optional."),
        "flows": Hint("The flows or products that they may serve, such as 1, 4, coal. Blank: all."),
    },
    "orders": {
        "train": Hint(f"A train's rows are its next trips, in order. {_TRAIN}", 3),
        "flow": Hint(_FLOW, 1),
    },
    "maintenance": {
        "terminal": Hint("A terminal that starts no service in the window.", "Quay"),
        "start_h": Hint(f"When the window opens. {_HOUR}", 240),
        "hours": Hint("How long it lasts.", 12),
        "link": Hint("In place of a terminal: a link that no train enters, such as Pit to Quay."),
        "every_h": Hint("Hours from one window's start to the next, if it repeats.", 168),
    },
    "disturbances": {
        "transit_spread": Hint(f"How much run times vary. {_SPREAD}"),
        "service_spread": Hint(f"How much loading and unloading times vary. {_SPREAD}"),
        "demand_spread": Hint(f"How much each flow's demand varies. {_SPREAD}"),
        "outage_every_h": Hint("Mean hours between breakdowns at each terminal."),
        "outage_h": Hint("How long a breakdown lasts."),
    },
    "state": {
        "now": Hint("The moment that the state sheets describe. Optional.", "2026-03-09 06:00"),
        "start": Hint("Hour 0, unless the scenario sheet gives it.", "2026-03-01 00:00"),
    },
    "state_trains": {
        "train": Hint(f"One row for each train in service. {_TRAIN}", 1),
        "place": Hint("The terminal or junction where it is, or will come free."),
        "flow": Hint(f"Blank if it awaits orders. {_FLOW}", 1),
        "load_t": Hint("Tonnes aboard. Blank if it is empty, and so bound for its mine.", 6000),
        "arrival": Hint(
            "When it reaches its mine or port, or without a flow when it is free. With a link: "
            "when it reaches the end of its section or link, or reached its loop or place.",
            "2026-03-10 08:30",
        ),
        "service_end": Hint("When the loading or unloading under way will end."),
        "link": Hint("The link that it is on, or waits at its place to enter: Pit to Quay."),
        "section": Hint("The section that it runs in, from 1 at the end that link names first."),
        "loop": Hint("The loop that it stands in, counted the same way."),
    },
    "state_stocks": {
        "terminal": Hint("One row for each stock.", "Pit"),
        "product": Hint(_PRODUCT, "coal"),
        "stock_t": Hint("Tonnes now, with any service under way counted as done.", 21000),
    },
    "state_delivered": {
        "flow": Hint(_FLOW, 1),
        "delivered_t": Hint("Tonnes delivered since the start.", 36000),
        "demand": Hint("The name or number of the demand row that they filled. Optional."),
        "late_t": Hint("How many of them came after that row was due."),
        "late_h": Hint("How many hours late the last of them came."),
    },
}


def example_cell(table: str, column: str) -> str | None:
    """An example's text. The reader treats exactly this text as blank, so it may stay."""
    example = HINTS[table][column].example
    return None if example is None else f"e.g. {example}"
