"""Optional dependencies: each is imported only when used, and named by the error when missing."""

from importlib import util

from brigade_errors import InputError

_MODULES = {
    "data": ("h5py", "minari"),
    "export": ("onnx",),
    "ray": ("ray",),
    "teleop": ("PIL", "pygame"),
    "viz": ("imageio_ffmpeg", "matplotlib", "PIL", "pygame"),
}


class UnavailableError(InputError):
    """Something that was asked for needs a package, or a display, that isn't there."""


def require(extra: str, purpose: str) -> None:
    if missing := [name for name in _MODULES[extra] if util.find_spec(name) is None]:
        raise UnavailableError(
            f"{purpose} needs {', '.join(missing)}, from the {extra} extra; "
            f'in the checkout, run: pip install ".[{extra}]"'
        )
