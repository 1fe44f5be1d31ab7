"""Model-predictive control. It lies below the simulation, as policies can observe its plan."""
