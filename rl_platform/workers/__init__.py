"""Collectors, learners and the validator, with the factory and hosts that start them."""
