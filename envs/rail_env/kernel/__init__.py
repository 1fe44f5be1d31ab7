"""The compiled simulator.

`events` moves trains, `forecast` works out what a router may expect, `features` turns that into
an observation, and `batch` runs all three over many railways.
"""
