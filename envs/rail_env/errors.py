"""The error for an invalid scenario."""


class ScenarioError(ValueError):
    """A scenario that can't be used. The message names the file, the place and the remedy."""
