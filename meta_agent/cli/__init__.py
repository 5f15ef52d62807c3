"""The `brigade` command. Each subcommand is a module that parses, calls the library and prints."""

import importlib
import keyword
import shlex
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

COMMANDS = {
    "train": "Teach the robot some goals, or go on with a run.",
    "test": "Play a run's goals in turn in the stock kitchen, and report its success.",
    "demos": "Generate, record, inspect, convert or curate demonstrations.",
    "import": "Turn tutorial checkpoints into a run.",
    "export": "Write a run's controllers as ONNX.",
    "report": "Write an HTML page about one run, or several.",
    "rank": "Estimate from recordings, without a simulator, which checkpoint is best.",
    "sweep": "Train and test every combination of some settings, here or on a Ray cluster.",
    "continual": "Learn goals one after another, and measure forgetting and transfer.",
}
_USAGE = "usage: brigade COMMAND [OPTIONS]\n\n{}\n\n`brigade COMMAND --help` lists the options."


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 failed, 2 wrong input, 130 interrupted."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print(_USAGE.format("\n".join(f"  {name:11}{text}" for name, text in COMMANDS.items())))
        return 0
    if command == "--version":
        print(f"brigade {metadata.version('brigade-rl')}")
        return 0
    if command not in COMMANDS:
        return fail(f"unknown command {command!r}; the commands are {', '.join(COMMANDS)}", 2)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            module = f"{command}_" if keyword.iskeyword(command) else command
            return int(importlib.import_module(f"{__name__}.{module}").main(rest))
    except KeyboardInterrupt:
        return fail("interrupted", 130)
    except _input_errors() as error:
        return fail(str(error), 2)
    except OSError as error:
        return fail(f"{error.filename or 'a file could not be written'}: {error.strerror}", 1)


def fail(message: str, status: int) -> int:
    """Says what went wrong, and passes the exit status through."""
    print(f"brigade: {message}", file=sys.stderr)
    return status


def say_aside(text: str) -> None:
    """Progress goes to standard error, so that standard output is the result alone."""
    print(text, file=sys.stderr, flush=True)


def quoted(path: Path) -> str:
    """A path as it must be typed in a command."""
    text = path.as_posix()
    return shlex.quote(f"./{text}" if text == "pretrained" or text.startswith("-") else text)


def _input_errors() -> tuple[type[Exception], ...]:
    """The errors that mean wrong input; any other is a bug, and keeps its traceback."""
    if not isinstance(sys.exception(), ValueError):
        return ()  # so that `--help` doesn't wait for the imports below
    from buffers.checks import DataError
    from checkpoints.files import CheckpointError
    from meta_agent.config.extras import UnavailableError
    from meta_agent.config.values import SettingError
    from wrappers.goals import GoalError
    from wrappers.rendering import RenderingError

    return CheckpointError, DataError, GoalError, RenderingError, SettingError, UnavailableError
