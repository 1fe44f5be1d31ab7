"""The parts of a district's policy: communication, coordination protocols and the shield."""
