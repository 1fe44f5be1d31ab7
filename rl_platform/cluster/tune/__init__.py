"""Ray Tune, for sweeps and for a user's own Tuner."""
