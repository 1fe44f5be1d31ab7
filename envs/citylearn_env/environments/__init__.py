"""A district as a Gymnasium or PettingZoo environment."""
