"""Model-predictive control. The simulation imports it, since policies can observe its plan."""
