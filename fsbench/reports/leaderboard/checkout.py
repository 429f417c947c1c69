"""The clone of the repository that holds the entries and their methods."""

from dataclasses import dataclass
from pathlib import Path

from fsbench.errors import FsbenchError
from fsbench.storage import shipped


@dataclass(frozen=True)
class Checkout:
    root: Path

    @classmethod
    def find(cls, root: str | Path | None = None) -> "Checkout":
        """`root`, or else the clone around the working folder, or else the one that fsbench runs from."""
        places = [Path(root).expanduser()] if root else [Path.cwd(), *Path.cwd().parents, shipped().parent]
        for place in places:
            if (place / "leaderboards" / "benchmarks").is_dir() and (place / "methods").is_dir():
                return cls(place.resolve())
        raise FsbenchError(
            f"{root or Path.cwd()} is not a clone of fsbench's repository. Run this in one, or pass --checkout DIR."
        )

    @property
    def results(self) -> Path:
        return self.root / "leaderboards" / "results"

    def method_file(self, name: str) -> Path | None:
        candidates = (file for folder in ("methods", "baselines") for file in (self.root / folder).glob("*.py"))
        return next((file for file in candidates if file.stem == name), None)


def entry_files(root: str | Path | None = None) -> list[Path]:
    """The measured results of the checkout, or, where there is none, those that were installed with fsbench."""
    try:
        folder = Checkout.find(root).results
    except FsbenchError:
        if root:
            raise
        folder = shipped() / "results"
    return sorted(folder.rglob("*.json"))
