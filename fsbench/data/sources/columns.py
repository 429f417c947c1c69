"""Finding a table's image and label columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fsbench.errors import FsbenchError
from fsbench.text import listed

USUAL = {
    "image": ("image", "img", "path", "file", "filename", "filepath", "imagepath", "imagefile", "imagename", "imgpath"),
    "label": ("label", "labels", "class", "classname", "labelname", "category", "target"),
}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


@dataclass(frozen=True)
class Columns:
    """The columns that the user named, if any."""

    image: str | None = None
    label: str | None = None
    usual_label: str | None = None
    """The label column of a named data set's usual copy."""

    def find(self, role: str, where: str, columns: Sequence[str], typed: Sequence[str] = ()) -> str:
        """The `image` or `label` column. `typed` are those whose type says that they could be it."""
        asked = getattr(self, role)
        if asked is not None:
            found = [name for name in columns if name == asked] or [n for n in columns if _plain(n) == _plain(asked)]
        elif role == "label" and self.usual_label in columns:
            found = [str(self.usual_label)]
        else:
            found = [name for name in typed or columns if _plain(name) in USUAL[role]] or list(typed)
        if len(found) == 1:
            return found[0]
        if found:
            raise FsbenchError(f"{where} has several {role} columns: {listed(found)}. Choose with --{role}-column.")
        missing = f"no {role} column" if asked is None else f"no column {asked!r}"
        raise FsbenchError(f"{where} has {missing}. Its header has {listed(columns, 12)}. Choose with --{role}-column.")


def split_column(columns: Sequence[str]) -> str | None:
    return next((name for name in columns if _plain(name) == "split"), None)
