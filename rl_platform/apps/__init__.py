"""Applications for planners and engineers, built on trained policies and rules."""
