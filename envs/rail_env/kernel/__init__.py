"""The compiled simulator.

`events` moves trains, with `line` for their runs over single track and `demand` for what their
loads fill. `forecast` works out what a router may expect, `features` turns that into an
observation, and `batch` runs it all over many railways.
"""
