"""Checks a generated dataset with the real LeRobot library. Run it with LeRobot's own Python.

    brigade demos generate FLAGS --format lerobot --out kitchen
    brigade demos generate FLAGS --format npz --out reference
    python scripts/check_lerobot.py kitchen reference

Both commands play the same episodes, so each frame that LeRobot returns has a twin to compare with.
It checks the dataset as it is, and copies that LeRobot has split, trimmed, merged and extended.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from lerobot.datasets import LeRobotDataset, dataset_tools

_MOST_ERROR = 6
"""The mean error, out of 255, that the videos' compression may leave in a picture."""
_INDICES = ("timestamp", "frame_index", "episode_index", "index", "task_index")


def twins(reference: Path) -> dict[bytes, dict[str, Any]]:
    """Each episode's arrays, by the bytes of its first action."""
    found = {}
    for file in map(dict, map(np.load, reference.glob("*.npz"))):
        ends = np.cumsum(file["episode_steps"])
        for number, end in enumerate(ends):
            rows = slice(end - file["episode_steps"][number], end)
            arrays = {k: v[rows] for k, v in file.items() if v.shape[:1] == (ends[-1],)}
            words = {"task": file["episode_instruction"][number], "goal": file["goal"]}
            found[arrays["action"][0].tobytes()] = arrays | words
    return found


def check(dataset: LeRobotDataset, episodes: dict[bytes, dict[str, Any]]) -> None:
    for index in range(len(dataset)):
        frame = dataset[index]
        if (row := int(frame["frame_index"])) == 0:
            twin = episodes[frame["action"].numpy().tobytes()]
        assert (frame["task"], frame["goal"]) == (twin["task"], twin["goal"]), index
        np.testing.assert_array_equal(frame["action"], twin["action"][row])
        np.testing.assert_array_equal(frame["observation.state"], twin["state"][row, :18])
        np.testing.assert_array_equal(frame["simulator.state"], twin["simulator_state"][row])
        for key in dataset.meta.camera_keys:
            picture = 255 * frame[key].permute(1, 2, 0).numpy()
            near = twin[f"pixels/{key.rpartition('.')[2]}"][max(0, row - 1) : row + 2]
            errors = np.abs(near - picture).mean(axis=(1, 2, 3))
            # The frames before and after it must not fit clearly better.
            assert errors[min(row, 1)] < min(_MOST_ERROR, errors.min() + 0.2), (index, errors)


def edits(folder: Path, scratch: Path) -> Iterator[tuple[str, Path]]:
    """The dataset, and what each of LeRobot's tools makes of it."""
    dataset = load(folder)
    yield "as it is", folder
    halves = dataset_tools.split_dataset(dataset, {"one": 0.5, "two": 0.5}, scratch / "split")
    yield from (("split", half.root) for half in halves.values())
    trimmed = dataset_tools.delete_episodes(dataset, [0, 2], scratch / "trimmed")
    yield "trimmed", trimmed.root
    both = [dataset, load(folder)]
    yield "merged", dataset_tools.merge_datasets(both, "local/both", scratch / "merged").root
    longer = LeRobotDataset.resume("local/kitchen", shutil.copytree(folder, scratch / "longer"))
    for index in range(dataset.meta.episodes[0]["length"]):
        longer.add_frame(as_recorded(dataset, dataset[index]))
    longer.save_episode()
    longer.finalize()
    yield "extended", longer.root


def as_recorded(dataset: LeRobotDataset, frame: dict[str, Any]) -> dict[str, Any]:
    """A frame that was read, in the form in which one is added."""
    added = {"task": frame["task"], "goal": frame["goal"]}
    for key in dataset.features.keys() - {*_INDICES, *added}:
        if key in dataset.meta.camera_keys:
            added[key] = (255 * frame[key]).round().byte().permute(1, 2, 0).numpy()
        else:
            added[key] = np.atleast_1d(frame[key].numpy())
    return added


def load(folder: Path) -> LeRobotDataset:
    return LeRobotDataset("local/kitchen", root=folder, video_backend="pyav")


def main(folder: Path, reference: Path) -> None:
    episodes = twins(reference)
    with tempfile.TemporaryDirectory() as scratch:
        for name, root in edits(folder, Path(scratch)):
            check(dataset := load(root), episodes)
            print(f"{name}: all {len(dataset)} frames of {dataset.num_episodes} episodes match.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
