"""Private states for the global generators of NumPy, `random` and torch.

An environment that draws from them would otherwise ignore its seed, depend on the environments
beside it, and change the random numbers of the program that trains it.
"""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np


class _Generator(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]
    seed: Callable[[int], Any]
    fingerprint: Callable[[], Any]  # of the state, which it may advance


@cache
def _generator(name: str) -> _Generator:
    """Access to one global generator. Each offsets its seed, so that their streams differ."""
    if name == "numpy":  # swapping the bit generator is a hundred times quicker than its state
        swap = np.random.get_bit_generator, np.random.set_bit_generator  # type: ignore[attr-defined]
        return _Generator(*swap, lambda seed: np.random.seed(seed % 2**32), np.random.random)
    if name == "random":
        return _Generator(
            random.getstate, random.setstate, lambda seed: random.seed(seed + 2**32), random.random
        )
    import torch

    own = torch.default_generator
    return _Generator(
        own.get_state,
        own.set_state,
        lambda seed: own.manual_seed(seed + 2**31),
        lambda: own.get_state().numpy().tobytes(),
    )


class PrivateRandom:
    """Inside `with`, the named global generators continue this object's own streams."""

    def __init__(self, names: set[str]) -> None:
        """`names` may grow between uses."""
        self.names, self._seed = names, 0
        self._seeded: set[str] = set()
        self._own: dict[str, Any] = {}
        self._outer: dict[str, Any] = {}

    def seed(self, seed: int) -> None:
        self._seed, self._seeded = seed, set()

    def __enter__(self) -> None:
        for name in self.names:
            generator = _generator(name)
            self._outer[name] = generator.get_state()
            if name == "numpy" and name not in self._own:
                self._own[name] = np.random.MT19937(0)
            if name in self._own:
                generator.set_state(self._own[name])
            if name not in self._seeded:
                generator.seed(self._seed)
                self._seeded.add(name)

    def __exit__(self, *error: object) -> None:
        while self._outer:
            name, outer = self._outer.popitem()
            self._own[name] = _generator(name).get_state()
            _generator(name).set_state(outer)


class Isolation:
    """Runs code with all global generators seeded, and finds out which of them it draws from."""

    def __init__(self, used: set[str] | None = None) -> None:
        self.used = set(used or ())
        self._private = PrivateRandom({"numpy", "random"})

    @contextmanager
    def __call__(self, seed: int) -> Iterator[set[str]]:
        """Seed the generators for a block. On exit, the yielded set names those newly used."""
        if "torch" in sys.modules:
            self._private.names.add("torch")
        # A swap of NumPy's bit generator drops the normal deviate that it holds in reserve.
        numpy_state: Any = np.random.get_state(legacy=False)
        found: set[str] = set()
        self._private.seed(seed)
        try:
            with self._private:
                yield found
                for name in self._private.names - self.used:
                    generator = _generator(name)
                    fingerprint = generator.fingerprint()
                    generator.seed(seed)
                    if generator.fingerprint() != fingerprint:
                        found.add(name)
                self.used |= found
        finally:
            if numpy_state["has_gauss"]:
                np.random.set_state(numpy_state)
