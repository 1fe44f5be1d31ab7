"""The error raised for bad input."""


class DatasetError(ValueError):
    """Data, or a setting applied to it, can't be used. The message names place and remedy."""
