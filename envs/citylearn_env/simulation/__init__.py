"""Episodes on either engine: stepping, rewards, limits and metrics."""
