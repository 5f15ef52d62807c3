"""Optional dependencies: each is imported only when used, and named by the error when missing."""

from importlib import util

from brigade_errors import InputError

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
