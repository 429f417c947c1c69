"""Users' names inside messages, commands and Markdown. Whatever a name holds, it stays text."""

import re
import shlex
from collections.abc import Iterable


def listed(names: Iterable[str], most: int = 5) -> str:
    """A few names, for a message."""
    every = list(names)
    return ", ".join(map(repr, every[:most])) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def one_line(text: str) -> str:
    """Without line breaks or a terminal's control codes."""
    return "".join(each if each.isprintable() else " " for each in text).strip()


def markdown(text: str) -> str:
    """An underscore inside a word means nothing to Markdown, so it is left as it is."""
    escaped = re.sub(r"[\\`*\[\]|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return escaped.replace("<", "&lt;").replace(">", "&gt;")


def shell_command(name: str, options: Iterable[tuple[str, object]]) -> str:
    """An fsbench command, without the options whose value is None."""
    words = [word for option, value in options if value is not None for word in (f"--{option}", str(value))]
    return shlex.join(["fsbench", name, *words])
