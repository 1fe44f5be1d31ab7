"""How a wrong scenario is reported."""


class ScenarioError(ValueError):
    """A scenario that can't be used. The message names the file, the place and the remedy."""
