"""Checks a generated dataset with the real LeRobot library. Run it with LeRobot's own Python.

    brigade demos generate FLAGS --format lerobot --out kitchen
    brigade demos generate FLAGS --format npz --out reference
    python scripts/check_lerobot.py kitchen reference

Both commands play the same episodes, so each frame that LeRobot returns has a twin to compare with.
"""

import sys
from pathlib import Path

import numpy as np
from lerobot.datasets import LeRobotDataset

_MOST_ERROR = 6
"""The mean error, out of 255, that the videos' compression may leave in a picture."""


def check(folder: Path, reference: Path) -> None:
    dataset = LeRobotDataset("local/kitchen", root=folder, video_backend="pyav")
    goals = dataset.meta.episodes["goal"][:]
    for goal in sorted(set(goals)):
        twin = dict(np.load(reference / f"controller_{goal.replace(' ', '_')}_memory.npz"))
        own = [dataset.meta.episodes[number] for number, name in enumerate(goals) if name == goal]
        indices = np.hstack(
            [np.arange(e["dataset_from_index"], e["dataset_to_index"]) for e in own]
        )
        tasks = np.repeat(twin["episode_instruction"], twin["episode_steps"])
        for row, (index, task) in enumerate(zip(indices.tolist(), tasks, strict=True)):
            frame = dataset[index]
            assert frame["task"] == task, index
            np.testing.assert_array_equal(frame["action"], twin["action"][row])
            np.testing.assert_array_equal(frame["observation.state"], twin["state"][row, :18])
            np.testing.assert_array_equal(frame["simulator.state"], twin["simulator_state"][row])
            for key in dataset.meta.camera_keys:
                picture = 255 * frame[key].permute(1, 2, 0).numpy()
                near = twin[f"pixels/{key.rpartition('.')[2]}"][max(0, row - 1) : row + 2]
                errors = np.abs(near - picture).mean(axis=(1, 2, 3))
                # The frames before and after it must not fit clearly better.
                assert errors[min(row, 1)] < min(_MOST_ERROR, errors.min() + 0.2), (index, errors)
    print(f"All {len(dataset)} frames of {dataset.num_episodes} episodes match.")


if __name__ == "__main__":
    check(*map(Path, sys.argv[1:]))
