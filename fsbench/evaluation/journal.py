"""The scores of a run in progress, so that it can be killed at any moment."""

import json
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from fsbench.storage import digest


class Journal:
    """A folder in which each process appends checksummed lines to a file of its own. Without a folder, it forgets."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._name = f"{uuid.uuid4().hex}.jsonl"

    def read(self) -> tuple[dict[int, float], float]:
        """The accuracies by episode, and the seconds that they took. Torn or damaged lines count as not done."""
        scores: dict[int, float] = {}
        seconds = 0.0
        for file in sorted(self.folder.glob("*.jsonl")) if self.folder else []:
            with suppress(FileNotFoundError):  # a twin of this run has just finished
                for line in file.read_bytes().splitlines():
                    with suppress(ValueError, TypeError):
                        checksum, pairs, spent = json.loads(line)
                        if checksum == digest(pairs, spent):
                            scores.update(pairs)
                            seconds += spent
        return scores, seconds

    def append(self, scores: dict[int, float], seconds: float) -> None:
        if self.folder:
            pairs = list(scores.items())
            self.folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError), (self.folder / self._name).open("a", encoding="utf-8") as file:
                file.write(json.dumps([digest(pairs, seconds), pairs, seconds]) + "\n")

    def delete(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
