"""Ray Tune as the scheduler of a sweep's trials."""
