"""Any Gymnasium or PettingZoo environment."""
