"""Learning goals one after another, and measuring what is forgotten and what carries over."""

from meta_agent.studies.continual.methods import Method, Stage
from meta_agent.studies.continual.scenario import Scenario, Task
from meta_agent.studies.continual.stages import run_scenario

__all__ = ["Method", "Scenario", "Stage", "Task", "run_scenario"]
