"""The scene for example.py, in plain MuJoCo: what an observation holds, and what an action does."""

import importlib.util
import zipfile
from pathlib import Path

import mujoco
import numpy as np


class World:
    """`facts` is the content of chain.json, which is in the `folder`."""

    def __init__(self, folder: Path, facts: dict) -> None:
        self.scene = facts["scene"]
        self.model = load_model(folder, self.scene["model"])
        self.data = mujoco.MjData(self.model)
        self.drive = {name: np.array(values) for name, values in self.scene["drive"].items()}
        self.servos = {name: np.array(values) for name, values in self.scene["servos"].items()}

    def reset(self, start: dict[int, float]) -> np.ndarray:
        """The first observation, with these values in `qpos`."""
        self.data.qpos[:] = self.scene["reset"]
        self.data.qpos[list(start)] = list(start.values())
        self.targets = self.drive["readings"] @ self.data.qpos
        return self.observe()

    def observe(self) -> np.ndarray:
        """It ends with how far the varied bodies are from their usual places, which here is 0."""
        observation = np.zeros(len(self.scene["observation"]))
        observation[self.scene["qpos"]] = self.data.qpos
        observation[self.scene["qvel"]] = self.data.qvel
        return observation

    def step(self, action: np.ndarray) -> np.ndarray:
        """An action moves the targets of the robot's servos. Other actuators hold theirs."""
        data, drive, servos, own = self.data, self.drive, self.servos, slice(len(action))
        targets = drive["readings"][own] @ data.qpos + servos["reach"] * np.clip(action, -1, 1)
        self.targets[own] = np.clip(targets, servos["low"], servos["high"])
        for _ in range(round(self.scene["step_seconds"] / self.model.opt.timestep)):
            # Only a torque motor has feedback here, since a position servo has its own.
            feedback = drive["per_position"] @ data.qpos + drive["per_velocity"] @ data.qvel
            data.ctrl[drive["controls"]] = (
                drive["slope"] * self.targets + drive["offset"] - feedback
            )
            mujoco.mj_step(self.model, data)
        return self.observe()


def load_model(folder: Path, name: str) -> mujoco.MjModel:
    """The model is in model.zip, or else its name is "package:path"."""
    if (folder / "model.zip").exists():
        with zipfile.ZipFile(folder / "model.zip") as archive, mujoco.MjVfs() as files:
            for file in archive.namelist():
                for path in {file, archive.comment.decode() + file}:  # that may be a root folder
                    files[path] = archive.read(file)
            return mujoco.MjSpec.from_file(name, vfs=files).compile(vfs=files)
    package, _, inside = name.partition(":")
    found = importlib.util.find_spec(package)
    if found is None or found.origin is None:
        raise ModuleNotFoundError(f"the model is in the package {package}; install that")
    return mujoco.MjModel.from_xml_path(str(Path(found.origin).parent / inside))
