"""Options that several commands take: every training setting, and paths of recordings."""

import dataclasses
from typing import Any

import tyro

from meta_agent.config.settings import Config
from meta_agent.config.values import NETWORK_SHAPE, SettingError, configure, flatten


def parse(command: Any, name: str, arguments: list[str]) -> Any:
    """Lays the flags over `command`, a dataclass whose field `settings` is a `Config`."""
    return tyro.cli(
        type(command),
        args=arguments,
        prog=f"brigade {name}",
        default=command,
        config=(tyro.conf.OmitArgPrefixes,),
    )


def flags_over(values: dict[str, Any], command: Any, name: str, arguments: list[str]) -> Config:
    """The settings that the flags give, and where they are silent, `values`. Each is checked."""
    below = dataclasses.replace(command, settings=configure(values))
    return configure(flatten(parse(below, name, arguments).settings))


def inherited_shape(flags: Config, given: dict[str, Any]) -> dict[str, Any]:
    """The networks' sizes and inputs in the first run of `--init-from`, if there is one."""
    from checkpoints.run import Run

    if sources := flags.init_from or configure(given).init_from:
        source = Run.open(sources[0]).settings()
        return {name: source[name] for name in NETWORK_SHAPE}
    return {}


def some_paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    if not paths:
        raise SettingError("name a file, a folder or a Minari dataset")
    return paths
