"""The driver of a training run: preparing, stepping, validating and evaluating it."""
