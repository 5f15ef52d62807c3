"""Tests of a policy in its scene's own physics, and their results."""
