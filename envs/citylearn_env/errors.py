"""The one error that a user's input can cause."""


class DatasetError(ValueError):
    """Data, or a setting applied to it, can't be used. The message names place and remedy."""
