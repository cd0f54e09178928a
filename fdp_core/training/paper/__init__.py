"""Training the paper's networks and baselines."""
