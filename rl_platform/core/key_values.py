"""The interface of a small table that processes on several machines share."""

from typing import Protocol


class KeyValues(Protocol):
    def get(self, key: str, /) -> bytes | None: ...

    def __setitem__(self, key: str, value: bytes, /) -> None: ...

    def clear(self) -> None: ...
