"""A run from start to end: the driver, and what it calls on."""
