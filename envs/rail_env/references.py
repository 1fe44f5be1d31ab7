"""Find the train, flow, link or row of demand that another table names."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from rail_env.errors import ScenarioError
from rail_env.schema import Tables
from rlp_common.errors import suggest


@contextmanager
def located(place: str) -> Iterator[None]:
    """Prefix any ScenarioError with its location, such as 'orders, row 3'."""
    try:
        yield
    except ScenarioError as error:
        raise ScenarioError(f"{place}, {error}") from error


class _Index:
    """Looks up rows by name, ignoring letter case where that is unambiguous."""

    def __init__(self, rows: Iterable[tuple[str, int]]) -> None:
        self.exact: dict[str, list[int]] = {}
        for name, row in rows:
            self.exact.setdefault(name, []).append(row)
        self._spellings: dict[str, list[str]] = {}
        for name in self.exact:
            self._spellings.setdefault(name.casefold(), []).append(name)

    def find(self, name: str) -> list[int]:
        spellings = self._spellings.get(name.casefold(), [])
        return self.exact.get(spellings[0] if len(spellings) == 1 else name, [])


class References:
    """Each method returns rows counted from 0. An error begins with the column's name."""

    def __init__(self, scenario: Tables) -> None:
        self._scenario = scenario

    def train(self, reference: int | str) -> int:
        text, count = str(reference), len(self._trains.exact)
        if found := self._trains.find(text):
            return found[0]
        if not text.isdecimal():
            raise ScenarioError(f"train: unknown '{text}'. {suggest(text, self._trains.exact)}")
        if not 1 <= int(text) <= count:
            raise ScenarioError(f"train: the fleet has {count}. Correct the number.")
        return int(text) - 1

    def flow(self, reference: int | str, column: str = "flow") -> int:
        """A name may omit the product if only one flow has that mine and port."""
        text = str(reference)
        if found := self._flows.find(text):
            return found[0]
        if len(found := self._flows_by_ends.find(text)) == 1:
            return found[0]
        return _numbered(text, self._scenario.flow_names, column, "flow")

    def flows(self, references: Iterable[str]) -> tuple[int, ...]:
        """The flows of a fleet's `flows`, which may also name products."""
        found: set[int] = set()
        indices = self._products, self._flows, self._flows_by_ends
        for text in references:
            if rows := next(filter(None, (index.find(text) for index in indices)), None):
                found.update(rows)
            elif text.isdecimal():
                found.add(self.flow(text, "flows"))
            else:
                known = [*self._products.exact, *self._flows.exact]
                raise ScenarioError(
                    f"flows: no flow is called '{text}' or carries it. {suggest(text, known)}"
                )
        return tuple(sorted(found))

    def demand_row(self, reference: int | str, flow: int | None = None) -> int:
        """With `flow`, a name need only be unique among that flow's rows."""
        rows, text = self._scenario.demand, str(reference)
        if not rows:
            raise ScenarioError("demand: the scenario has no dated demand. Leave it blank.")
        found = self._demand.find(text)
        found = [row for row in found if self.flow(rows[row].flow) == flow] or found
        if len(found) > 1:
            raise ScenarioError(f"demand: several rows are called '{text}'. Give its number.")
        return found[0] if found else _numbered(text, self._scenario.demand_names, "demand", "row")

    def is_link(self, name: str) -> bool:
        return bool(self._links.find(name))

    def links(self, name: str) -> list[int]:
        """Every link between the two places of 'A to B', whichever is named first."""
        if found := self._links.find(name):
            return sorted(set(found))
        raise ScenarioError(
            f"link: no link is called '{name}'. {suggest(name, self._scenario.link_names)}"
        )

    @cached_property
    def _trains(self) -> _Index:
        return _by_position(self._scenario.train_names)

    @cached_property
    def _flows(self) -> _Index:
        return _by_position(self._scenario.flow_names)

    @cached_property
    def _flows_by_ends(self) -> _Index:
        return _by_position(f"{flow.mine} to {flow.port}" for flow in self._scenario.flows)

    @cached_property
    def _products(self) -> _Index:
        return _by_position(flow.product for flow in self._scenario.flows)

    @cached_property
    def _demand(self) -> _Index:
        return _by_position(each.name for each in self._scenario.demand)

    @cached_property
    def _links(self) -> _Index:
        return _Index(
            (name, row)
            for row, link in enumerate(self._scenario.links)
            for name in (str(link), f"{link.destination} to {link.origin}")
        )


def _by_position(names: Iterable[str | None]) -> _Index:
    return _Index((name, row) for row, name in enumerate(names) if name)


def _numbered(text: str, names: Sequence[str], column: str, noun: str) -> int:
    if not text.isdecimal():
        raise ScenarioError(f"{column}: unknown '{text}'. {suggest(text, names)}")
    if not 1 <= int(text) <= len(names):
        raise ScenarioError(f"{column}: there is no {noun} {text}. Use 1 to {len(names)}.")
    return int(text) - 1
