"""Reading the TOML files that users write: settings, sweeps and goals."""

import json
import tomllib
from pathlib import Path
from typing import Any

from brigade_errors import SettingError
from checkpoints.files import expanded


def parse_toml(path: Path) -> dict[str, Any]:
    """A file's content, with every key in lower case and with `_` between its words."""
    try:
        content = expanded(path).read_bytes()
        text = content.decode(json.detect_encoding(content))  # it reads any byte-order mark
        return dict(_normalised(tomllib.loads("\n".join(text.splitlines())), path))
    except OSError as error:
        raise SettingError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8 text; save it in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path} is not valid TOML: {error}") from None


def _normalised(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_normalised(item, path) for item in value]
    if not isinstance(value, dict):
        return None if value in ("None", "none") else value  # TOML has no null
    table = {}
    for key, item in value.items():
        if (name := "_".join(key.lower().replace("-", " ").split())) in table:
            raise SettingError(f"{path} sets {name} twice")
        table[name] = _normalised(item, path)
    return table
