"""Distilling a run's controllers into a student that acts from pictures and words, by DAgger.

`loop.py` is the place to start reading. The student itself is in `meta_agent.control.student`.
"""
