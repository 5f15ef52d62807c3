"""Searches the built-in goals' grasps from nothing, and replaces those that ship."""

import json
import re

from meta_agent.teacher.grasps import SHIPPED, grasps_to_stored
from meta_agent.teacher.survey import find_grasps
from wrappers.goal_files import FULL

if __name__ == "__main__":
    text = json.dumps(grasps_to_stored(find_grasps(FULL, list(FULL), {}, shipped=False)))
    SHIPPED.write_text(
        re.sub(r'(\{"(?:yaw|origin)"|"\w+": \{"grasps")', r"\n\1", text).replace(" \n", "\n") + "\n"
    )
    print(f"Wrote {SHIPPED}")
