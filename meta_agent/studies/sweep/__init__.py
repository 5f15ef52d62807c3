"""Training every combination of some settings, and comparing the results."""
