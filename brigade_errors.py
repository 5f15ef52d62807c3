"""Brigade's errors, and the check of an argument. Every package may import this, and it none."""

import contextlib
import contextvars
import functools
import shlex
import typing
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import pydantic
from annotated_types import Interval


class BrigadeError(Exception):
    """The base of every error that Brigade raises on purpose. Its message names the cause."""


class InputError(BrigadeError, ValueError):
    """What the user gave can't be used. The command line exits with status 2."""


class SettingError(InputError):
    """A setting or argument that doesn't exist, or a value that it can't take."""


class WrapperError(InputError, TypeError):
    """An environment whose wrappers Brigade can't work through."""


class NotReadyError(BrigadeError, RuntimeError):
    """A call that needs another call first."""


class DivergedError(BrigadeError, FloatingPointError):
    """Learning or the simulation produced numbers that are not finite."""


_as_flags = contextvars.ContextVar("as_flags", default=False)


@contextlib.contextmanager
def arguments_as_flags() -> Iterator[None]:
    """Makes `argument` spell names as the command line does."""
    token = _as_flags.set(True)
    try:
        yield
    finally:
        _as_flags.reset(token)


def argument(name: str, value: object = None) -> str:
    """An argument as its caller types it: `max_steps=5` in Python, `--max-steps 5` in a shell."""
    value = str(value) if isinstance(value, PurePath) else value
    if not _as_flags.get():
        return name if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return flag
    return f"{flag} {value:g}" if isinstance(value, float) else f"{flag} {shlex.quote(str(value))}"


def checked(name: str, kind: Any, value: Any) -> Any:
    """Returns the value as the type `kind`, or raises a `SettingError` that says what would do.

    `kind` may carry a range, as in `Annotated[int, Interval(ge=1)]`. Numpy's numbers count as
    Python's, a path as text, and a single value as a tuple of one.
    """
    parts, plain = list(_parts(kind)), _plain(value)
    if tuple in parts and not isinstance(plain, tuple | None):
        plain = (plain,)
    try:
        return _adapter(kind).validate_python(plain)
    except pydantic.ValidationError as error:
        wanted = _wanted(error.errors()[0], parts)
        raise SettingError(f"{argument(name)} must be {wanted}, not {value!r}") from None


_WANTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a finite number",
    "finite_number": "a finite number",
    "string_type": "text",
    "too_short": "one number or more",
}


def _wanted(fault: Any, parts: list[Any]) -> str:
    """Puts pydantic's finding into words that follow "must be"."""
    if fault["type"] == "literal_error":
        return " or ".join(part for part in parts if isinstance(part, str))
    if not fault["type"].startswith(("greater_than", "less_than")):
        return _WANTED.get(fault["type"], "of another type")
    (bounds,) = (part for part in parts if isinstance(part, Interval))
    if bounds.ge is not None and bounds.le is not None:
        return f"from {bounds.ge} to {bounds.le}"
    words = {"above": bounds.gt, "at least": bounds.ge, "at most": bounds.le}
    return " and ".join(f"{word} {bound}" for word, bound in words.items() if bound is not None)


def _parts(kind: Any) -> Iterator[Any]:
    """Everything that a type's annotation is made of."""
    yield typing.get_origin(kind) or kind
    for part in typing.get_args(kind):
        yield from _parts(part)


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, PurePath):
        return str(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind, config=pydantic.ConfigDict(strict=True, allow_inf_nan=False))
