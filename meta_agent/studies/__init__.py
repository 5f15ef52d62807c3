"""Experiments built on the one training loop, which knows nothing of them."""
