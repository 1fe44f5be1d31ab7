"""A fluid approximation of the month, which gives the second feature set its prices and targets.

The linear program says how much to carry, but not when. This model has time steps, so it accounts
for congestion at the start, due dates, closures and the end of the month. `model` builds it,
`prices` solves its dual, and `guide` makes lookup tables for the kernel. It is not an upper bound.
"""
