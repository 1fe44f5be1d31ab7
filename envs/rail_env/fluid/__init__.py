"""The month planned as a fluid, from which the second feature set takes its prices and its pace.

The linear program knows how much to carry, but not when. This plan has a clock, so it prices the
rush at the start of a month, a ship, a closure, and the hours that no last trip can fill. `model`
poses it, `prices` solves its dual, and `guide` keeps what the kernel looks up. It is no bound.
"""
