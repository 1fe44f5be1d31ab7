"""A record of which train held which section when, as a time-distance chart needs it.

A passage has its `train`, `flow` and whether it is `loaded`; its `link`, that link's number of
`sections`, the `section` counted from 0 at the link's `from`, and whether it runs `forward` from
there; and the hours `ready_h` at the entrance, `enter_h` and `leave_h`. An hour before the state,
or still to come, is NaN.
"""

import numpy as np

from rail_env.engine import Engine
from rail_env.kernel.batch import RESUME
from rail_env.kernel.state import MOVING, PASSAGE, STAGES
from rail_env.network import Network
from rail_env.track import NO_LANE


class Tracer:
    """Collects passages from the kernel's small buffer after every command."""

    def __init__(self, network: Network, engine: Engine) -> None:
        self._lanes, self._engine = network.lanes, engine
        self._records: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in engine.passages]

    def advance(self, selected: np.ndarray, inputs: np.ndarray, command: int) -> None:
        engine = self._engine
        engine.advance(selected, inputs, command)
        for index in np.flatnonzero(selected):
            if command <= RESUME:
                self._records[index] = []
            counts = engine.states.runs["traced"][index]
            train, turn = np.nonzero(np.arange(counts.max(initial=0)) < counts[:, None])
            self._records[index].append((train, engine.passages[index, train, turn]))
            counts[:] = 0

    def passages(self, index: int) -> dict[str, np.ndarray]:
        """One railway's passages through sections, in order of entry."""
        records = [*self._records[index], self._unfinished(index)]
        train, passages = map(np.concatenate, zip(*records, strict=True))
        entered_h = np.where(np.isnan(passages["ready_h"]), -np.inf, passages["enter_h"])
        order = np.argsort(entered_h, kind="stable")
        passages = passages[order]
        lane = passages["lane"]
        return {
            "train": train[order],
            "flow": passages["flow"],
            "loaded": passages["loaded"] > 0,
            "link": self._lanes["link"][lane],
            "section": self._lanes["sections_ahead"][lane | 1],
            "sections": self._lanes["sections"][lane],
            "forward": lane % 2 == 0,
        } | {name: passages[name] for name in ("ready_h", "enter_h", "leave_h")}

    def _unfinished(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        runs, trains = self._engine.states.runs[index], self._engine.states.trains[index]
        train = np.flatnonzero((runs["lane"] != NO_LANE) & (runs["status"] == MOVING))
        passages = np.zeros(len(train), PASSAGE)
        passages["lane"], passages["ready_h"] = runs["lane"][train], runs["ready_h"][train]
        passages["flow"], passages["loaded"] = (
            trains["flow"][train],
            trains["phase"][train] // STAGES,
        )
        passages["enter_h"], passages["leave_h"] = runs["entered_h"][train], np.nan
        return train, passages
