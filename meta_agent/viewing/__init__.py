"""Seeing the robot: frames, videos, a window, and the report."""
