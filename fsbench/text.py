"""Users' names inside messages and Markdown. Whatever a name holds, it stays text."""

import re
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
