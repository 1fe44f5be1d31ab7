"""Reinforcement learning on Ray for operations problems."""
