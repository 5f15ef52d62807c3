"""What exists only for the scripts and weights of the tutorials that docs/tutorials.md names."""
