"""Freight-rail routing: the training task, and the routers to compare with."""
