"""Build a dataset from a user's meter files and a table of batteries."""

from citylearn_env.importer.assembly import import_meters

__all__ = ["import_meters"]
