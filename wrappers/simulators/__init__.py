"""What plays a scene: the `Simulator` protocol, and plain MuJoCo."""

from wrappers.simulators.plain import MujocoSimulator
from wrappers.simulators.protocol import BlowUpError, Simulator, true_observation

__all__ = ["BlowUpError", "MujocoSimulator", "Simulator", "true_observation"]
