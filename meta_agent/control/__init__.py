"""The deployable policy: the hand-over, the planner and recovery. It needs no torch or teacher."""
