"""Answers for a rail planner: what to dispatch, what to expect, and what a change would gain."""
