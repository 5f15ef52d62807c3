"""The example scene: a table of our own, with the Franka that Gymnasium-Robotics provides."""

import shutil
from pathlib import Path

from checkpoints.files import new_folder
from wrappers.scene import SceneError
from wrappers.scene.model import in_package

_FRANKA = "gymnasium_robotics:envs/assets/kitchen_franka/franka_assets"


def copy_example(folder: Path) -> Path:
    """Makes a folder with the example's model, meshes and scene file, whose path it returns."""
    if folder.exists():
        raise SceneError(f"{folder} exists already; name a new folder for the example")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with new_folder(folder) as partial:
        shutil.copytree(franka := in_package(_FRANKA), partial / franka.name)
        for name in ("table.xml", "scene.toml"):
            shutil.copyfile(Path(__file__).with_name(name), partial / name)
    return folder / "scene.toml"
