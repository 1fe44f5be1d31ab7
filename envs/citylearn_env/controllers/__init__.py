"""The baselines, and the wrapper for a user's own controller."""
