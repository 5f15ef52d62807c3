"""Searches the built-in goals' grasps from nothing, and replaces those that ship.

tune_full_grasps.py then makes them fit for a run of all twenty.
"""

from grasp_tuning import write_shipped

from meta_agent.teacher.survey import find_grasps
from wrappers.kitchen import GRASPS_FILE, built_in_goals

if __name__ == "__main__":
    goals = built_in_goals()
    write_shipped(find_grasps(goals, goals.names("full"), {}, shipped=False))
    print(f"Wrote {GRASPS_FILE}")
