"""The live page: a policy and its scene in real time, in a browser."""
