"""Class folders: `root/<class>/<image>` or `root/{train,val,test}/<class>/<image>`."""

import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path

from PIL import Image

from fsbench.data.decode import FORMATS
from fsbench.data.sources.base import SPLIT_NAMES, SPLITS, Group, Selection, class_name, part_name, select_files
from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.text import listed

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".jp2"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".svg"),
)
"""Files that must be readable. Those in formats that fsbench cannot decode are refused, not passed over."""
CLUTTER_SUFFIXES = (
    *(".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".ini"),
    *(".xmp", ".aae", "thumbs.db", ".ds_store"),
)
CLUTTER_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", ".ipynb_checkpoints", ".git", ".cache", ".AppleDouble"}


class Folders:
    def __init__(self, location: str, folders: Mapping[Group, Sequence[Path]]) -> None:
        self.location, self.groups, self._folders = location, list(folders), folders

    def select(self, groups: Sequence[Group]) -> Selection:
        passed: list[str] = []
        files = [[file for folder in self._folders[group] for file in _class_files(folder, passed)] for group in groups]
        if passed:
            note(f"Not using {listed(passed)}: hidden folders, or files that are not images.")
        return select_files(files)


def class_folders(root: Path) -> Folders:
    splits = split_folders(root)
    classes: dict[Group, list[Path]] = {}
    for parent in splits or [root]:
        folders = subfolders(parent)
        if not folders:
            raise FsbenchError(
                f"{parent} has no class folders. Arrange the images as <class>/<image> in it, "
                "or give a CSV file of paths and labels."
            )
        _note_unused(parent, folders)
        for folder in folders:
            if any(unicodedata.category(character) == "Cs" for character in folder.name):  # undecodable bytes
                raise FsbenchError(f"The name of the class folder {str(folder)!a} is not UTF-8. Rename it.")
            group = Group(part_name(parent.name) if splits else "", class_name(folder.name))
            classes.setdefault(group, []).append(folder)
    if splits:
        _note_unused(root, splits)
    return Folders(str(root), classes)


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in _scan(folder) if entry.is_dir() and not entry.name.startswith(".")]


def _note_unused(parent: Path, used: Sequence[Path]) -> None:
    names = {folder.name for folder in used}
    candidates = [entry for entry in _scan(parent) if entry.is_dir() or entry.name.lower().endswith(IMAGE_SUFFIXES)]
    if unused := [entry.name for entry in candidates if entry.name not in names]:
        note(f"Not using {listed(unused)} in {parent}: hidden, or not part of a class folder.")


def split_folders(root: Path) -> list[Path]:
    """Those that hold class folders. A lone `train` among other folders is a class, as in CIFAR-100."""
    folders = subfolders(root)
    named = [folder for folder in folders if folder.name.lower() in SPLIT_NAMES]
    if not len(named) == 1 < len(folders):
        return [folder for folder in named if subfolders(folder)]
    if len(folders) <= len(SPLITS) and all(len(subfolders(folder)) > 1 for folder in folders):
        raise FsbenchError(
            f"Are {listed([folder.name for folder in folders])} in {root} splits or classes? "
            f"Call splits train, val and test, or give the class {named[0].name!r} another name."
        )
    return []


def _scan(folder: Path) -> list[os.DirEntry[str]]:
    """The folder's entries in order of name, without the clutter that systems and editors leave."""
    with os.scandir(folder) as found:
        entries = [entry for entry in found if entry.name not in CLUTTER_FOLDERS and entry.name[:2] != "._"]
    for entry in filter(os.DirEntry.is_symlink, entries):
        if not os.path.exists(entry):  # noqa: PTH110 (False for a loop, on every Python)
            raise FsbenchError(f"{entry.path} is a broken link or a link loop. Mend it or remove it.")
    return sorted(entries, key=attrgetter("name"))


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
        if name.endswith(IMAGE_SUFFIXES) and entry.is_file():
            yield entry.path
        elif entry.is_dir() and not name.startswith("."):
            yield from _walk(Path(entry), (*above, real), seen, passed)
        elif entry.is_file() and name.endswith(CLUTTER_SUFFIXES):
            continue
        elif entry.is_file() and _looks_like_image(entry.path):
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
