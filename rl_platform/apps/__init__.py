"""What planners and engineers do with a policy, once it is trained."""
