"""Collecting experience, computing returns and advantages, and replay."""
