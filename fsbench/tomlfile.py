"""Reading the TOML files that people edit."""

import tomllib
from pathlib import Path
from typing import Any

from fsbench.errors import FsbenchError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise FsbenchError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise FsbenchError(f"{path} is not valid TOML: {error}. Text values need double quotes.") from error
