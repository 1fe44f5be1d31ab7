"""A simulator that owns its loop, and calls a function for each decision."""
