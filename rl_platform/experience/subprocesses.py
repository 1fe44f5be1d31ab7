"""Environments stepped side by side in subprocesses."""

import multiprocessing
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.experience.envs import Envs, MismatchError, divide

ARRAYS = ("observation", "mask", "reward", "cost", "terminated", "active")


class SubprocessEnvs(Envs):
    def __init__(
        self, make_envs: Callable[[int], Envs], spaces: Spaces, count: int, processes: int
    ) -> None:
        super().__init__(spaces, count)
        context = multiprocessing.get_context("spawn")  # torch's and Ray's threads can't be forked
        self._groups: list[tuple[slice, Connection]] = []
        self._processes = []
        for group in divide(count, min(processes, count)):
            ours, theirs = context.Pipe()
            arguments = (theirs, CloudpickleWrapper(make_envs), len(group))  # type: ignore[arg-type]
            self._processes.append(context.Process(target=_serve, args=arguments, daemon=True))
            with _main_hidden():
                self._processes[-1].start()
            theirs.close()
            self._groups.append((slice(group.start, group.stop), ours))

    @cached_property
    def round_steps(self) -> int:  # type: ignore[override]
        self._groups[0][1].send(("__getattribute__", ["round_steps"]))
        return self._receive(self._groups[:1])[0]

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self._call("reset", seeds, where)

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        self._call("step", action, where)

    def results(self, where: np.ndarray) -> dict[str, np.ndarray]:
        parts = self._call("results", where)
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def set_attributes(self, values: Mapping[str, Any]) -> None:
        for _, pipe in self._groups:
            pipe.send(("set_attributes", [values]))
        self._receive(self._groups)

    def close(self) -> None:
        for _, pipe in self._groups:
            pipe.close()
        for process in self._processes:
            process.join(timeout=2)
            process.kill()

    def _call(self, method: str, *arrays: np.ndarray) -> list[Any]:
        called = [(rows, pipe) for rows, pipe in self._groups if arrays[-1][rows].any()]
        for rows, pipe in called:
            pipe.send((method, [array[rows] for array in arrays]))
        return self._receive(called)

    def _receive(self, called: list[tuple[slice, Connection]]) -> list[Any]:
        try:  # every reply is read before an error is raised, or the next call would get it
            replies = [pipe.recv() for _, pipe in called]
        except (EOFError, ConnectionError) as error:
            raise RuntimeError("An environment's subprocess died.") from error
        for (rows, _), (result, shown, info, self.label) in zip(called, replies, strict=True):
            if isinstance(result, MismatchError):
                raise MismatchError(result.args[0], rows.start + result.args[1])
            if isinstance(result, Exception):
                raise result
            if "cost" in shown and self.cost is None:
                self.cost = np.zeros_like(self.reward)
            for name, array in shown.items():
                getattr(self, name)[rows] = array
            for name, array in info.items():
                self.info.setdefault(name, np.full(self.count, np.nan))[rows] = array
        return [result for result, *_ in replies]


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Hide `__main__`, or each spawned child would run the user's script again.

    Cloudpickle sends what the script defines by value.
    """
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _serve(pipe: Connection, make_envs: CloudpickleWrapper, count: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the run saves, then closes the pipe
    envs: Any = make_envs.fn(count)  # type: ignore[call-arg]
    shown = [name for name in ARRAYS if getattr(envs, name) is not None]
    with suppress(EOFError, ConnectionError), ExitStack() as stack:
        is_isolated = False
        while True:
            method, arguments = pipe.recv()
            if method == "reset" and not is_isolated:
                stack.enter_context(envs.isolated(int(arguments[0][0])))
                is_isolated = True
            try:
                result = getattr(envs, method)(*arguments)
            except UserError as error:
                result = error
            except Exception:  # the user's own exception might not pickle
                result = RuntimeError(f"An environment raised:\n{traceback.format_exc()}")
            arrays = {name: getattr(envs, name) for name in shown}
            pipe.send((result, arrays, envs.info, envs.label))
    envs.close()
