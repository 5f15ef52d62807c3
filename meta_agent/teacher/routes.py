"""Collision-free paths for the arm, in joint space.

The roadmap is not a random tree: like situations must get like routes, or a network that imitates
them would average two ways round an obstacle into one straight through it. It is the scene's
lattice, or else poses above the two ends and on their way to the home pose.
"""

import heapq
import itertools

import numpy as np

from meta_agent.teacher.arm import Arm
from wrappers.goals.grasp import pointing
from wrappers.scene.geometry import UP, Pose

_RESOLUTION = 0.05
"""Radians between the poses at which a move is checked."""


def travel_cost(start: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Joints move at once and at like speeds, so the one with furthest to go sets the time."""
    change = np.abs(ends - start)
    return change.max(axis=-1) + 0.1 * change.sum(axis=-1)


class RoutePlanner:
    """Finds routes among the objects as they are arranged in `arm`."""

    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        points = itertools.product(*arm.scene.lattice) if arm.scene.lattice else ()
        self._lattice = [arm.solve(Pose(np.array(point), pointing())) for point in points]

    def is_clear(self, start: np.ndarray, end: np.ndarray) -> bool:
        """Whether a straight move keeps its distance, or as much of it as its two ends have."""
        clearance, sight = self._arm.clearance, self._arm.sight
        at_start, at_end = clearance(start), clearance(end)
        if at_end < min(at_start, 0.0):
            return False
        count = int(np.abs(end - start).max() / _RESOLUTION) + 2
        for index in range(1, count):
            from_start, from_end = (
                at_start + 0.1 * sight * index,
                at_end + 0.1 * sight * (count - index),
            )
            needed = min(sight, from_start, from_end) - 0.25 * sight
            if clearance(start + (end - start) * (index / count)) < needed:
                return False
        return True

    def route(self, start: np.ndarray, end: np.ndarray) -> list[np.ndarray]:
        """Waypoints up to and including `end`, by A*. With no way through, it backs off first."""
        if self.is_clear(start, end):
            return [end]
        arm, size = self._arm, self._arm.scene.size
        here, there = arm.gripper(start), arm.gripper(end)
        exits = [arm.solve(here.backed(size * distance), start) for distance in (0.05, 0.1, 0.18)]
        entries = [arm.solve(there.backed(size * distance), end) for distance in (0.08, 0.16)]
        roadmap = self._lattice or [arm.posture, *self._above(start), *self._above(end)]
        if arm.scene.actions:  # it could never arrive at a pose that these don't allow
            roadmap = [arm.solve(arm.gripper(node), node) for node in roadmap]
        free = [node for node in entries + roadmap if arm.clearance(node) >= arm.sight]
        nodes = np.array([start, end, *exits, *free])
        to_go = travel_cost(end, nodes)

        # A move is checked only when it is next in line, since checks are most of the cost.
        paths: dict[int, list[int]] = {}
        queue = [(0.0, 0.0, 0, 0)]
        while queue and 1 not in paths:
            _, cost, node, parent = heapq.heappop(queue)
            if node in paths or (node and not self.is_clear(nodes[parent], nodes[node])):
                continue
            paths[node] = [*paths[parent], node] if node else []
            costs = cost + travel_cost(nodes[node], nodes) + 0.05
            for other in range(len(nodes)):
                if other not in paths:
                    heapq.heappush(queue, (costs[other] + to_go[other], costs[other], other, node))
        return [nodes[node] for node in paths[1]] if 1 in paths else [exits[1], end]

    def _above(self, joints: np.ndarray) -> list[np.ndarray]:
        """Poses above this one, and on the way from it to the posture with the base held still."""
        arm, pose = self._arm, self._arm.gripper(joints)
        heights = arm.scene.size * np.array([0.1, 0.25])
        raised = [arm.solve(Pose(pose.position + h * UP, pose.rotation), joints) for h in heights]
        folded = np.append(joints[0], arm.posture[1:])
        return [*raised, (joints + folded) / 2, folded]
