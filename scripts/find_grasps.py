"""Searches the built-in goals' grasps from nothing, and replaces those that ship.

tune_full_grasps.py then makes them fit for a run of all twenty.
"""

from meta_agent.teacher.grasps import SHIPPED, write_shipped
from meta_agent.teacher.survey import find_grasps
from wrappers.goal_files import FULL

if __name__ == "__main__":
    write_shipped(find_grasps(FULL, list(FULL), {}, shipped=False))
    print(f"Wrote {SHIPPED}")
