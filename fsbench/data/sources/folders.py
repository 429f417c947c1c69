"""Class folders: `root/<class>/<image>` or `root/{train,val,test}/<class>/<image>`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from fsbench.data.decode import FORMATS
from fsbench.data.sources.base import SPLIT_NAMES, Group, Selection, class_name, listed, part_name, select_files
from fsbench.errors import FsbenchError
from fsbench.progress import note

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".jp2"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".svg"),
)
"""Files that must be readable. Those in formats that fsbench cannot decode are refused, not passed over."""
CLUTTER_SUFFIXES = (".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".ini", "thumbs.db", ".ds_store")
CLUTTER_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", ".ipynb_checkpoints", ".git", ".cache", ".AppleDouble"}


class Folders:
    def __init__(self, root: Path) -> None:
        self.location = str(root)
        self._folders: dict[Group, list[Path]] = {}
        for part, parent in _parts(root):
            folders, images = _contents(parent)
            if not folders:
                raise FsbenchError(f"{parent} has no class folders. Arrange the images as {parent}/<class>/<image>.")
            if images:
                note(f"Not using {listed(image.name for image in images)}: in {parent}, outside any class folder.")
            for folder in folders:
                self._folders.setdefault(Group(part, class_name(folder.name)), []).append(folder)
        self.groups = list(self._folders)

    def select(self, groups: Sequence[Group]) -> Selection:
        passed: list[str] = []
        files = [[file for folder in self._folders[group] for file in _class_files(folder, passed)] for group in groups]
        if passed:
            note(f"Not using {listed(passed)}: hidden folders, or files that are not images.")
        return select_files(files)


def subfolders(folder: Path) -> list[Path]:
    return _contents(folder)[0]


def _contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """The visible folders and the images directly in `folder`."""
    folders, images = [], []
    for entry in _scan(folder):
        if not entry.is_dir():
            if entry.name.lower().endswith(IMAGE_SUFFIXES):
                images.append(Path(entry))
        elif entry.name.startswith("."):
            note(f"Not using the hidden folder {entry.path}.")
        else:
            folders.append(Path(entry))
    return folders, images


def _parts(root: Path) -> list[tuple[str, Path]]:
    """The split folders, or else the root. A class may be called `train`, but it holds images or has other siblings."""
    folders = [Path(entry) for entry in _scan(root) if entry.is_dir() and not entry.name.startswith(".")]
    named = [folder for folder in folders if folder.name.lower() in SPLIT_NAMES]
    splits = [folder for folder in named if any(entry.is_dir() for entry in _scan(folder))]
    if not splits or (len(named) == 1 and len(folders) > 1):
        return [("", root)]
    others = [each.name for found in _contents(root) for each in found if each not in splits]
    if others:
        note(f"Not using {listed(others)} in {root}: only its split folders that hold class folders are read.")
    return [(part_name(folder.name), folder) for folder in splits]


def _scan(folder: Path) -> list[os.DirEntry[str]]:
    """The folder's entries in order of name, without the clutter that systems and editors leave."""
    with os.scandir(folder) as found:
        entries = [entry for entry in found if entry.name not in CLUTTER_FOLDERS and not entry.name.startswith("._")]
    for entry in entries:
        if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (False for a loop, on every Python)
            raise FsbenchError(f"{entry.path} is a broken link or a link loop. Mend it or remove it.")
    return sorted(entries, key=lambda entry: entry.name)


def _class_files(folder: Path, passed: list[str]) -> list[str]:
    files = list(_walk(folder, (folder.parent.resolve(),), set(), passed))
    if not files:
        raise FsbenchError(f"Class {folder.name!r} is empty: {folder} has no images. Add some, or remove the folder.")
    return files


def _walk(folder: Path, above: tuple[Path, ...], seen: set[Path], passed: list[str]) -> Iterator[str]:
    """The images at any depth. `above` holds the real paths of the folders that lead here."""
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above):
        raise FsbenchError(f"{folder} is a link loop: it leads back to {real}. Remove the link.")
    if real in seen:
        return
    seen.add(real)
    for entry in _scan(folder):
        name = entry.name.lower()
        if entry.is_dir() and not name.startswith("."):
            yield from _walk(Path(entry), (*above, real), seen, passed)
        elif entry.is_file() and name.endswith(CLUTTER_SUFFIXES):
            continue
        elif entry.is_file() and (name.endswith(IMAGE_SUFFIXES) or _looks_like_image(entry.path)):
            yield entry.path
        else:
            passed.append(entry.path)


def _looks_like_image(path: str) -> bool:
    try:
        Image.open(path, formats=FORMATS).close()
    except Image.UnidentifiedImageError:
        return False
    except (OSError, ValueError, Image.DecompressionBombError):
        pass  # an image with a fault, which indexing reports
    return True
