"""Mistakes that a user can mend."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class FsbenchError(Exception):
    """Its message names the cause and the mend. The command line prints it without a traceback."""


class DivergedError(FsbenchError):
    """A method gave non-finite logits, or met a singular matrix."""


def unknown(kind: str, name: str, known: Iterable[str], hint: str = "") -> FsbenchError:
    """The error for a name that is not among the `known` ones."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    parts = [
        f"Unknown {kind} {name!r}.",
        f"Did you mean {close[0]!r}?" if close else "",
        f"Choose from: {', '.join(names)}." if names else "There are none.",
        hint,
    ]
    return FsbenchError(" ".join(filter(None, parts)))


def problems(error: "ValidationError") -> str:
    """What pydantic found wrong, on one line."""
    found = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:3]]
    return "; ".join(f"{where}: {what}" if where else what for where, what in found)
