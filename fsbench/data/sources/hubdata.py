"""Data sets on the Hugging Face Hub, downloaded by `datasets` and then read from its Arrow files."""

import re
from pathlib import Path

from fsbench.data.sources.base import part_name
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.folders import IMAGE_SUFFIXES
from fsbench.data.sources.tables import ArrowShard, Table
from fsbench.errors import FsbenchError
from fsbench.hub import HubPath, raise_refusal
from fsbench.progress import note
from fsbench.storage import remembered

COMMIT = re.compile("[0-9a-f]{40}")
HIDDEN = re.compile(r"(^|/)(\.|__)")


class HubTable(Table):
    """The address's path, if it has one, names a configuration. A `fixed` data set is looked up only once."""

    def __init__(self, address: HubPath, columns: Columns, fixed: bool = False) -> None:
        pinned = bool(COMMIT.fullmatch(address.revision or ""))
        parts = remembered(
            str(address),
            lambda: _download(address),
            lambda parts: (fixed or pinned) and all(Path(file).is_file() for each in parts.values() for file in each),
        )
        shards = [ArrowShard(Path(file), part_name(part)) for part, files in parts.items() for file in files]
        super().__init__(str(address), shards, columns)
        # `datasets` names its folder after the commit that it downloaded.
        self.commit = next((shard.folder.name for shard in shards if COMMIT.fullmatch(shard.folder.name)), None)


def _download(address: HubPath) -> dict[str, list[str]]:
    """Each split's Arrow files."""
    import datasets

    if Path(address.repo).is_dir():
        raise FsbenchError(
            f"`datasets` would read the folder ./{address.repo} in place of {address}. "
            "Run the command in another folder, or give that path if you mean it."
        )
    try:
        parts = datasets.load_dataset(address.repo, address.path or None, revision=address.revision)
    except datasets.exceptions.DatasetNotFoundError as error:
        raise FsbenchError(
            f"The Hub has no data set {address} that you can read. Check the name and the revision. If it is gated "
            "or private, accept its terms on huggingface.co, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except (datasets.exceptions.DataFilesNotFoundError, datasets.data_files.EmptyDatasetError) as error:
        raise FsbenchError(f"{address} holds no data files that `datasets` can read.") from error
    except (ConnectionError, FileNotFoundError) as error:  # out of reach, `datasets` may report a missing local file
        raise_refusal(address, error)
        raise FsbenchError(
            f"{address} is not cached, and the Hugging Face Hub cannot be reached. Check the network and "
            "HF_HUB_OFFLINE, or run `fsbench data prepare` on a connected machine that shares HF_HOME."
        ) from error
    except Exception as error:  # a loading script, a missing configuration, a broken connection, a full disk
        raise_refusal(address, error)
        raise FsbenchError(f"Cannot load {address}: {str(error.__cause__ or error).strip()}") from error
    files = {str(part): [file["filename"] for file in rows.cache_files] for part, rows in parts.items()}
    commits = {Path(file).parent.name for each in files.values() for file in each}
    if address.revision and commits != {_commit(address.repo, address.revision)}:
        # Offline, `datasets` falls back on whichever revision it cached last.
        raise FsbenchError(
            f"The Hugging Face Hub cannot be reached, and the latest cached copy of {address.repo} is another "
            f"revision than {address.revision}. Check the network and HF_HUB_OFFLINE."
        )
    if not address.path and any(rows.info.builder_name == "imagefolder" for rows in parts.values()):
        _require_all_images(address.repo, min(commits), sum(map(len, parts.values())))
    return files


def _commit(repo: str, revision: str) -> str | None:
    """The commit that a revision stood for when the Hub last answered."""
    from huggingface_hub import constants

    if COMMIT.fullmatch(revision):
        return revision
    ref = Path(constants.HF_HUB_CACHE, f"datasets--{repo.replace('/', '--')}", "refs", revision)
    return ref.read_text(encoding="utf-8").strip() if ref.is_file() else None


def _require_all_images(repo: str, commit: str, rows: int) -> None:
    """If any file or folder has a word like `test` in its name, `datasets` loads only those that have."""
    from huggingface_hub import dataset_info

    def count() -> int:
        info = dataset_info(repo, revision=commit)
        if info.card_data and info.card_data.get("configs"):  # its author chose the files
            return 0
        paths = [file.rfilename.lower() for file in info.siblings or []]
        return sum("/" in path and path.endswith(IMAGE_SUFFIXES) and not HIDDEN.search(path) for path in paths)

    try:
        images = remembered(("images", repo, commit), count)
    except Exception:  # out of reach, which each HTTP library reports in its own way
        note(f"The Hugging Face Hub cannot be reached to check that all the images of {repo} were loaded.")
        return
    if rows < images:
        raise FsbenchError(
            f"`datasets` loads only {rows:,} of the {images:,} images in {repo}. Run "
            f"`hf download {repo} --repo-type dataset --local-dir DIR`, and use the class folders in DIR."
        )
