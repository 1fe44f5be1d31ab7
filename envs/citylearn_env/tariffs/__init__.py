"""Tariffs: how users write them, what they charge at each step, and the bills."""
