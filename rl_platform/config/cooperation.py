"""Settings that say how a district's buildings work together."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from rl_platform.config.section import Section


class CooperationSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a building may be named 12

    channel: Literal["none", "full", "broadcast", "neighborhood", "centralized"] = "none"
    """What a building [sees of the others](city-cooperation.md#channels)."""
    protocol: Literal["none", "consensus", "leader-follower", "market"] = "none"
    """How buildings share `env.district.limits.import_kw`."""
    ratchet: bool = False
    """Raise the protocol's limit to the day's highest import so far, which saves the batteries for
    a higher peak."""
    shield: bool = False
    """Correct actions that would break `env.district.limits`, in training and ever after."""
    neighbours: dict[str, list[str]] | None = None
    """Buildings' neighbours by name, for `neighborhood` and `consensus`. A link goes both ways.
    `null` is a ring in the dataset's order."""
    rounds: Annotated[int, Field(gt=0, le=10_000)] = 20
    """How often `consensus` averages with the neighbours in each step."""
    leader: str | None = None
    """The building that acts first in `leader-follower`. `null` is the dataset's first."""

    @property
    def is_off(self) -> bool:
        return self.channel == self.protocol == "none" and not (self.shield or self.ratchet)
