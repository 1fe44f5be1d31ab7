"""Routers: each picks the next flow for the free train of every railway in a batch."""
