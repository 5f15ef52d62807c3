"""The help of the commands that take every training setting: a short page, and a full one."""

import dataclasses
import sys
import textwrap
import types
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import docstring_parser

from meta_agent.config.values import flatten

_WIDTH, _INDENT = 80, 26
_METAVARS = {int: "N", float: "X", str: "NAME", Path: "PATH"}
_PATHS = {"demos": "PATH...", "init_from": "RUN...", "goals": "GOAL...", "ray": "[HOST:PORT]"}


def show_if_asked(command: Any, arguments: list[str], example: str, main: Sequence[str]) -> None:
    """Prints help and exits if the arguments ask for it. `--help` has only the `main` flags."""
    if not {"-h", "--help", "--help-all"} & set(arguments):
        return
    groups = dict(_groups(command))
    print(f"{textwrap.dedent(example).strip()}\n")
    print(textwrap.fill(" ".join(_docs(command).description.split()), _WIDTH))
    if "--help-all" in arguments:
        for title, entries in groups.items():
            print(f"\n{textwrap.fill(title, _WIDTH)}", *entries.values(), sep="\n")
    else:
        entries = {name: text for group in groups.values() for name, text in group.items()}
        print("", *(entries[name] for name in main), sep="\n")
        print(f"\n--help-all lists all {len(entries)} flags.")
    sys.exit(0)


def _groups(group: Any) -> Iterator[tuple[str, dict[str, str]]]:
    """The title of this dataclass and of those inside it, each with its flags' entries by name."""
    docs, values = _docs(group), vars(group)
    texts = {param.arg_name: param.description for param in docs.params}
    own = [field for field in dataclasses.fields(group) if field.name in flatten(group)]
    title = "The command." if "settings" in values else docs.short_description
    yield title, {f.name: _entry(f.name, f.type, values[f.name], texts[f.name]) for f in own}
    for value in filter(dataclasses.is_dataclass, values.values()):
        yield from _groups(value)


def _docs(group: Any) -> Any:
    return docstring_parser.parse_from_object(type(group))


def _entry(name: str, kind: Any, default: Any, text: str) -> str:
    flag, text = name.replace("_", "-"), " ".join(text.split())
    if kind == bool | None:
        head = f"--{flag}, --no-{flag}"
    elif kind is bool:
        head = f"--no-{flag}" if default else f"--{flag}"
        text = f"Turns off the default, which is: {text[0].lower()}{text[1:]}" if default else text
    else:
        head = f"--{flag} {_PATHS.get(name) or _metavar(kind)}"
        if default not in (None, ()):
            shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
            text += f" Default: {shown}."
    lines = textwrap.fill(text, _WIDTH - _INDENT, break_on_hyphens=False)
    body = textwrap.indent(lines, " " * _INDENT)
    return f"  {head}{body[len(head) + 2 :]}" if len(head) + 3 < _INDENT else f"  {head}\n{body}"


def _metavar(kind: Any) -> str:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return "|".join(parts)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return _metavar(parts[0])
    return f"{_metavar(parts[0])}..." if origin is tuple else _METAVARS[kind]
