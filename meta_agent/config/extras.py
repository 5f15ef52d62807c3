"""Optional dependencies, and CUDA: each is looked for only when used, and named by the error when
missing."""

from importlib import util
from typing import Literal

from brigade_errors import InputError, SettingError, argument
from meta_agent.config.settings import Device

_MODULES = {
    "data": ("h5py", "minari"),
    "export": ("onnx",),
    "play": ("mjviser", "viser"),
    "ray": ("ray",),
    "teleop": ("PIL", "matplotlib", "pygame"),
    # The extra has more, which videos and windows ask for by name.
    "viz": ("jinja2", "matplotlib"),
}
_PACKAGES = {"imageio_ffmpeg": "imageio-ffmpeg", "PIL": "pillow", "pygame": "pygame-ce"}


def require(extra: str, purpose: str, *modules: str) -> None:
    """Checks for the extra's usual modules, or for `modules` if the purpose needs others of it."""
    needed = modules or _MODULES[extra]
    if missing := [_PACKAGES.get(name, name) for name in needed if util.find_spec(name) is None]:
        raise InputError(
            f"{purpose} needs {', '.join(missing)}, from the {extra} extra; "
            f'in the checkout, run: pip install ".[{extra}]"'
        )


def checked_device(device: Device) -> Literal["cpu", "cuda"]:
    """`auto` takes CUDA if there is any, and `cuda` is refused if there is none."""
    if device == "cpu":
        return device
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise SettingError(
            f"{argument('device', 'cuda')}: PyTorch finds no CUDA device; use cpu or auto"
        )
    return "cpu"
