"""Brigade: one SAC controller for each goal of a scene, chained within an episode."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from brigade_errors import BrigadeError as BrigadeError
    from meta_agent.agent import MetaAgent as MetaAgent
    from meta_agent.control.planner import Planner as Planner
    from meta_agent.control.policy import Policy as Policy
    from meta_agent.control.policy import load_policy as load_policy
    from meta_agent.control.student import Student as Student
    from meta_agent.evaluation.protocol import evaluate as evaluate
    from meta_agent.evaluation.results import Evaluation as Evaluation
    from meta_agent.training.callbacks import Callback as Callback
    from wrappers.simulators.own import ArmPose as ArmPose
    from wrappers.simulators.own import Environment as Environment

# Each is imported on first use, so that `--help` and a deployed policy don't wait for torch.
_HOMES = {
    "ArmPose": "wrappers.simulators.own",
    "BrigadeError": "brigade_errors",
    "Callback": ".training.callbacks",
    "Environment": "wrappers.simulators.own",
    "Evaluation": ".evaluation.results",
    "MetaAgent": ".agent",
    "Planner": ".control.planner",
    "Policy": ".control.policy",
    "Student": ".control.student",
    "evaluate": ".evaluation.protocol",
    "load_policy": ".control.policy",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
