"""The `brigade` command. Each subcommand is a module that parses, calls the library and prints."""

import contextlib
import importlib
import json
import keyword
import shlex
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from brigade_errors import BrigadeError, InputError, arguments_as_flags
from meta_agent.console import ForgivingStream

COMMANDS = {
    "scene": "Write a first scene file for your own model, or copy the example scene.",
    "train": "Teach the robot some goals, or go on with a run.",
    "test": "Play a run's goals in turn, and report its success.",
    "play": "Watch a run's robot live in a browser, and tell it what to do.",
    "distil": "Teach a student to do a run's goals from pictures and words.",
    "goals": "List the built-in goals and the parts, or try out the goals in a file.",
    "demos": "Generate, record, inspect, convert or curate demonstrations.",
    "import": "Turn tutorial checkpoints into a run.",
    "export": "Write a run's controllers, or a student, as ONNX.",
    "report": "Compare runs in a page, with figures and tables for a paper.",
    "rank": "Estimate from recordings, without a simulator, which checkpoint is best.",
    "sweep": "Train and test every combination of some settings, here or on a Ray cluster.",
    "continual": "Learn goals one after another, and measure forgetting and transfer.",
}
_USAGE = "usage: brigade COMMAND [OPTIONS]\n\n{}\n\n`brigade COMMAND --help` lists the options."


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 failed, 2 wrong input, 130 interrupted."""
    output: Any = ForgivingStream(sys.stdout)
    errors: Any = ForgivingStream(sys.stderr)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            status = _run(*((sys.argv[1:] if arguments is None else arguments) or ["--help"]))
        finally:
            output.flush()
        # A reader that has gone, such as `head`, has all that it wanted. A full disk has not.
        if output.error and not isinstance(output.error, BrokenPipeError):
            return fail(f"the output could not be written: {output.error.strerror}", status or 1)
        return status


def _run(command: str, *arguments: str) -> int:
    if command in ("-h", "--help"):
        print(_USAGE.format("\n".join(f"  {name:11}{text}" for name, text in COMMANDS.items())))
        return 0
    if command == "--version":
        print(f"brigade {metadata.version('brigade-rl')}")
        return 0
    if command not in COMMANDS:
        return fail(f"unknown command {command!r}; the commands are {', '.join(COMMANDS)}", 2)
    try:
        with warnings.catch_warnings(), arguments_as_flags():
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            module = f"{command}_" if keyword.iskeyword(command) else command
            return int(importlib.import_module(f"{__name__}.{module}").main(list(arguments)))
    except KeyboardInterrupt:
        return fail("interrupted", 130)
    except BrigadeError as error:  # any other error is a bug, and keeps its traceback
        return fail(str(error), 2 if isinstance(error, InputError) else 1)
    except MemoryError:
        return fail("there is not enough memory", 1)
    except OSError as error:
        place = error.filename or "a file could not be written"
        return fail(f"{place}: {error.strerror or error}", 1)


def fail(message: str, status: int) -> int:
    """Says what went wrong, and passes the exit status through."""
    print(f"brigade: {message}", file=sys.stderr)
    return status


def show(result: Any, as_json: bool, print_plainly: Callable[[Any], None]) -> None:
    """With `--json`, a command prints one JSON object and nothing else."""
    print(json.dumps(result)) if as_json else print_plainly(result)


def say_aside(text: str) -> None:
    """Progress goes to standard error, so that standard output is the result alone."""
    print(text, file=sys.stderr, flush=True)


def quoted(path: Path) -> str:
    """A path as it must be typed in a command."""
    from checkpoints.run import SHIPPED

    text = path.as_posix()
    return shlex.quote(f"./{text}" if text in SHIPPED or text.startswith(("-", "~")) else text)
