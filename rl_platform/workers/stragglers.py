"""Rounds of work that don't wait for a straggler, which is an actor that is slow or silent."""

import math
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from rl_platform.core.errors import WorkerFault
from rl_platform.workers.host import Call
from rl_platform.workers.pool import POLL_S, WorkerPool

PATIENCE = 3  # times the usual length of a task
LEAST_PATIENCE_S = 0.5
REMEMBERED_TASKS = 10


class TaskTimer:
    """Times each actor's tasks, to tell when one is late.

    The usual length is the median over the actors of each one's longest recent task. So a slow
    actor doesn't raise it, but episodes that now and then run long on every actor do.
    """

    def __init__(self, pool: WorkerPool, least_patience_s: float = 0.0) -> None:
        self._pool, self._least_s = pool, max(least_patience_s, LEAST_PATIENCE_S)
        self._started: dict[int, float] = {}
        self._lengths: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=REMEMBERED_TASKS))
        self._warmed_up: set[tuple[int, int]] = set()
        self._announced: set[tuple[int, int]] = set()

    def start(self, actor: int) -> None:
        self._started[actor] = time.monotonic()

    def finish(self, actor: int) -> None:
        if self._pool.identity(actor) in self._warmed_up:  # a first task includes compiling
            length_s = time.monotonic() - self._started[actor]
            self._lengths[actor].append(min(length_s, self._patience_s()))  # caps an outage
        self._warmed_up.add(self._pool.identity(actor))

    def late(self) -> set[int]:
        """The actors whose pending call is overdue."""
        cutoff = time.monotonic() - self._patience_s()
        return {actor for actor in self._pool.pending.values() if self._started[actor] < cutoff}

    def announce(self, actor: int, consequence: str) -> None:
        """Say that an actor is late, the first time that it is."""
        if (identity := self._pool.identity(actor)) not in self._announced:
            self._announced.add(identity)
            self._pool.announce(f"{self._pool.records[actor].name} is late, so {consequence}.")

    def _patience_s(self) -> float:
        longest = [max(lengths) for lengths in self._lengths.values() if lengths]
        return max(self._least_s, PATIENCE * statistics.median_low(longest or [math.inf]))


class SharedRounds:
    """Each round has a share for each actor. An idle actor also plays that of a late one.

    These are the backup tasks of MapReduce (Dean and Ghemawat, 2004): the first result counts.
    """

    def __init__(self, pool: WorkerPool) -> None:
        self._pool, self._timer = pool, TaskTimer(pool)
        self._round = 0
        self._results: dict[int, Any] = {}  # by share
        self._tasks: dict[int, tuple[int, int]] = {}  # each working actor's round and share
        self._helpers: dict[int, int] = {}  # by share; kept, as a helper may have set up for it

    def play(
        self, request: Callable[[int, int], Call], may_move: bool = True
    ) -> list[tuple[int, Any]] | None:
        """For each share, the actor that played it and its result.

        `request` calls an actor for a share. If that returns None, the share is unfinished, and
        this returns None too. Call it again to go on with the round.
        """
        pool = self._pool
        while len(self._results) < len(pool):
            late = self._timer.late() if may_move else set()
            busy = set(pool.pending.values())
            for actor in (each for each in range(len(pool)) if each not in busy):
                if (share := self._next_share(actor, late)) is not None:
                    request(actor, share)
            due = pool.due(pool.host.wait(list(pool.pending), POLL_S, fetch=True))
            are_over = [self._receive(call) for call in due]
            if not all(are_over):
                return None
        results, self._results = self._results, {}
        self._round += 1
        return [results[share] for share in range(len(pool))]

    def _next_share(self, actor: int, late: set[int]) -> int | None:
        if actor in self._tasks and self._is_wanted(*self._tasks[actor]):
            return self._tasks[actor][1]
        self._tasks.pop(actor, None)
        playing = {
            share
            for player, (number, share) in self._tasks.items()
            if number == self._round and player not in late
        }
        for share in (actor, *sorted(late)):
            if share in self._results or share in playing:
                continue
            if share != actor:
                helper = self._helpers.get(share, actor)
                if helper != actor and helper not in late:
                    continue
                self._helpers[share] = actor
                self._timer.announce(share, "another actor plays its share")
            self._tasks[actor] = self._round, share
            self._timer.start(actor)
            return share
        return None

    def _receive(self, call: Call) -> bool:
        """Take in a call's result or fault. Returns False if its share has further to go."""
        actor = self._pool.pending[call]
        try:
            result = self._pool.result(call)
        except WorkerFault as fault:
            self._pool.replace(actor, fault)
            del self._tasks[actor]
            return True
        is_wanted = self._is_wanted(*self._tasks[actor])
        if result is None:
            return not is_wanted
        self._timer.finish(actor)
        _, share = self._tasks.pop(actor)
        if is_wanted:
            self._results[share] = actor, result
        return True

    def _is_wanted(self, number: int, share: int) -> bool:
        return number == self._round and share not in self._results


class OpenRounds:
    """Rounds that end without a late actor. Its result joins the round in which it arrives."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool, self._timer = pool, TaskTimer(pool)

    def play(self, method: str, *args: Any) -> list[Any]:
        pool = self._pool
        results: dict[int, Any] = {}
        while True:
            for actor in sorted(set(range(len(pool))) - {*pool.pending.values(), *results}):
                self._timer.start(actor)
                pool.call(actor, method, *args)
            for call in pool.due(pool.host.wait(list(pool.pending), POLL_S, fetch=True)):
                actor = pool.pending[call]
                try:
                    results[actor] = pool.result(call)
                    self._timer.finish(actor)
                except WorkerFault as fault:
                    pool.replace(actor, fault)
            late = self._timer.late()
            if results and len(results) + len(late) == len(pool):
                for actor in sorted(late):
                    self._timer.announce(actor, "the others go on without it")
                return [results[actor] for actor in sorted(results)]
