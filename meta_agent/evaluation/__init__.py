"""Tests of a policy in the stock kitchen, and their results."""
