"""What the platform and both simulators need: reading users' files, and compiling loops.

It imports none of the three. Import the module you need, since some are slow to load.
"""
