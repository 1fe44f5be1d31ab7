"""Freight-rail routing: the task, the routers that don't learn, and their results."""
