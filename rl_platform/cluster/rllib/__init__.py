"""RLlib as a second back end."""
