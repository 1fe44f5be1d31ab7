"""Policies and the networks in them. Nothing here needs Ray."""
